#pragma once

// All that a model file builds with.
#include "layers/arithmetic.h"
#include "layers/attention.h"
#include "layers/compressed_attention.h"
#include "layers/embedding.h"
#include "layers/encoder_decoder.h"
#include "layers/experts.h"
#include "layers/heads.h"
#include "layers/hyper_connections.h"
#include "layers/latent_attention.h"
#include "layers/linear.h"
#include "layers/norm.h"
#include "layers/plain_decoder.h"
#include "layers/plain_encoder.h"
#include "layers/recurrent.h"
#include "layers/rope.h"
#include "layers/rwkv.h"
