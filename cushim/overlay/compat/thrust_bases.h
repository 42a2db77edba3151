/* The base classes that Thrust had until CUDA 13. */
namespace thrust {
#ifdef CUSHIM_OLD_unary_function
template <class A, class R> struct unary_function {
    typedef A argument_type;
    typedef R result_type;
};
#endif
#ifdef CUSHIM_OLD_binary_function
template <class A, class B, class R> struct binary_function {
    typedef A first_argument_type;
    typedef B second_argument_type;
    typedef R result_type;
};
#endif
}
