#ifndef LAUNCHER_INTRODUCTION_H
#define LAUNCHER_INTRODUCTION_H

#include "launcher/setup.h"
#include "wire/message.h"

/* What this launcher tells the coordinator. New texts are added to the list. */
struct join introduction_build(const struct setup *setup, struct strv *texts);

#endif
