// Ingot in C++: tensors that compute at once, gradients, and functions that are traced and compiled. Link Ingot::ingot.
#pragma once

#include "ingot/autograd.h"
#include "ingot/control.h"
#include "ingot/eigen.h"
#include "ingot/function.h"
#include "ingot/functions.h"
#include "ingot/layers.h"
#include "ingot/methods.h"
#include "ingot/operators.h"
#include "ingot/tensor.h"
#include "ingot/variable.h"
