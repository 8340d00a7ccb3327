#pragma once

#include "model/memory/ledger.h"

/* The character that stands for a part in the chart. */
char part_symbol(enum part part);
/* Prints the parts stacked, over steps or over time. */
void print_chart(const struct device *device, bool by_step);
