// A TensorList is the stack of its elements, and one that was never set is zeros. list_operators.cpp defines these.
#pragma once

#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {

// The list, which if it is blank now holds zeros of that type.
Item with_element_type(Builder& builder, Item list, const Type& element);
Type element_type_of(const Item& list);  // It must not be blank.

}  // namespace ingot::tensorflow
