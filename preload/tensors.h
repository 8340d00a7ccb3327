#pragma once

/* Writes the live tensors at the start of an epoch. Needs the recorder's lock. */
void tensors_restate(void);
