// C++ takes integers and mixed types for a mathematical function's doubles. NVRTC's built-in ones do not.
template <class T> struct sgc_integer {};
template <class T> struct sgc_number : sgc_integer<T> {};
template <> struct sgc_number<float> { using promoted = double; };
template <> struct sgc_number<double> { using promoted = double; };
#define SGC_INTEGER(T) \
  template <> struct sgc_integer<signed T> { using promoted = double; }; \
  template <> struct sgc_integer<unsigned T> { using promoted = double; };
SGC_INTEGER(char) SGC_INTEGER(short) SGC_INTEGER(int) SGC_INTEGER(long) SGC_INTEGER(long long)
#define SGC_PROMOTE_1(f) template <class T> typename sgc_integer<T>::promoted f(T x) { return f((double)x); }
#define SGC_PROMOTE_2(f) \
  template <class T, class U, class = typename sgc_number<U>::promoted> \
  typename sgc_number<T>::promoted f(T x, U y) { return f((double)x, (double)y); }
