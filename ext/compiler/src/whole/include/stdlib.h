#define RAND_MAX 2147483647
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
using ssize_t = long;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
using u_char = unsigned char;
using u_int8_t = unsigned char;
using u_int16_t = unsigned short;
using u_int32_t = unsigned int;
using u_int64_t = unsigned long;
