// Beast's own out-of-line code.
#include <boost/beast/src.hpp>
