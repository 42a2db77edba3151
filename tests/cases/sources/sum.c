// One target region. Without a GPU it falls back to the host.
#include <stdio.h>

int main(void) {
    int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 100; i++) sum += i;
    puts(sum == 4950 ? "ok" : "wrong");
    return sum != 4950;
}
