// Asio's own out-of-line code.
#include <boost/asio/impl/src.hpp>
