/* This is the version of bcast that the runtime belongs to. Each operator's header requires its own. */
#ifndef BCAST_VERSION_H
#define BCAST_VERSION_H

#define BCAST_VERSION_MAJOR 0
#define BCAST_VERSION_MINOR 1
#define BCAST_VERSION_PATCH 0

#endif
