#pragma once

// All that a model file builds with.
#include "layers/attention.h"
#include "layers/embedding.h"
#include "layers/feed_forward.h"
#include "layers/heads.h"
#include "layers/norm.h"
#include "layers/plain_decoder.h"
#include "layers/plain_encoder.h"
#include "layers/rope.h"
#include "layers/state_space.h"
