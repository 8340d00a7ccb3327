#pragma once

#define GRAPHWATCH_VERSION "0.1.0"
