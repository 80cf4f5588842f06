#include "sandbox/init/run.hpp"

int main() { return devbox::sandbox::init::run(); }
