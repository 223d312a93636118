#define RAND_MAX 2147483647
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
using ssize_t = long;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
