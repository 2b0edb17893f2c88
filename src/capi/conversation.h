#pragma once

#include <puna.h>

#include "chat/conversation.h"

struct puna_conversation : puna::Conversation {};
