#include "cli/program.hpp"

int main(int argc, char** argv) { return assay::cli::run_program({argv, argv + argc}); }
