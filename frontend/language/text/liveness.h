// Finds which names must leave each branch and go round each loop, so that control flow carries nothing else.
#pragma once

#include <functional>

#include "frontend/language/text/syntax.h"

namespace ingot::text {

// Fills in Statement::assigned and Statement::needed throughout the graph.
void mark_needed_names(GraphSyntax& graph);

// Visits the expression and all those inside it.
void for_each_part(const Expression& expression, const std::function<void(const Expression&)>& visit);

}  // namespace ingot::text
