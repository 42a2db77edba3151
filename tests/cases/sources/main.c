#include <stdio.h>

int compute(void);

int main(void) {
    int answer = compute();
    puts(answer == 42 ? "ok" : "wrong");
    return answer != 42;
}
