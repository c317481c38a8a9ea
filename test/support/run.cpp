#include "test/support/run.h"
