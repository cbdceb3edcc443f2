#ifndef LAUNCHER_LAUNCHER_H
#define LAUNCHER_LAUNCHER_H

#include "launcher/setup.h"

/* Joins the run and sees it through. Returns the exit status. */
int launcher_run(const struct setup *setup, const char *log_folder);

#endif
