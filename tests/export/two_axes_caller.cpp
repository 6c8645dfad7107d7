// Prints what surrogate_open writes to a shape of four numbers, and to the two numbers after it.
#include <iostream>

#include "surrogate.h"

int main(int, char **argv) {
  int shape[6] = {-1, -1, -1, -1, -1, -1};
  surrogate *model = surrogate_open(argv[1], shape);
  for (int side : shape) std::cout << side << ' ';
  std::cout << (model ? "opened" : surrogate_error());
  surrogate_close(model);
}
