#include <unheap_guard_hooks.h>
