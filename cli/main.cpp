#include "cli/command.hpp"

int main(int argc, char** argv) { return devbox::cli::run_command_line({argv + 1, argv + argc}); }
