/* Made by cushim. The toolkit's header, but for its atomicAdd of doubles, which the source has. */
#define atomicAdd cushim_atomicAdd_of_the_toolkit
#include_next <sm_60_atomic_functions.h>
#undef atomicAdd
