/* Messages between the daemon and a child: a 32-bit length, then the JSON array [type, payload].
 * Both ends are the same executable, so the format needs no version. */
#pragma once

#include "core/model/error.h"

#define WIRE_MAX_BYTES (1U << 20)

/* What a child finds open when it starts, and the argument that makes it one. */
#define WIRE_SOCKET_FD 3
#define WIRE_BOARD_FD 4 /* a `struct activity_board` to map */
#define WIRE_CHILD_FLAG "--child"

enum message_type {
    /* To a child. */
    MESSAGE_DISCOVER, /* {driver, hides_slices, system_root} */
    MESSAGE_OPEN,     /* {devices: [what identifies each, and its driver], system_root} */
    MESSAGE_STEP,     /* {kind, params, begins_check} */
    MESSAGE_SENSE,    /* {what identifies a device, shut_out_others, fast, system_root} */
    MESSAGE_SAMPLE,   /* {fast}: take a full sample now, and go on at this pace */
    /* From a child. */
    MESSAGE_DEVICES,     /* [description] */
    MESSAGE_READY,       /* contexts have run a kernel; of sensors, what they know of the card */
    MESSAGE_FAILED,      /* {code, message, position}: the child gives up and exits */
    MESSAGE_PROGRESS,    /* 0 to 1 */
    MESSAGE_MEASUREMENT, /* a measurement */
    MESSAGE_FINDING,     /* a finding */
    MESSAGE_DETAILS,     /* members to set in the step's details */
    MESSAGE_DONE,        /* {reached_end}: the step is over and the runner can take another */
    MESSAGE_READINGS,    /* a sample, as readings_pack makes it */
    MESSAGE_XID,         /* its code */
    MESSAGE_TYPE_COUNT
};

struct message {
    enum message_type type;
    json_t *payload; /* owned by the receiver */
};

/* Takes over `payload`. A non-blocking socket without room for all of it is an error. */
bool wire_send(int fd, enum message_type type, json_t *payload, struct error *error);

/* A message that has partly arrived. Starts zeroed. */
struct wire_reader {
    uint32_t length;
    size_t received; /* of the length and the body together */
    char *body;
};

enum wire_status { WIRE_MESSAGE, WIRE_PENDING, WIRE_CLOSED, WIRE_GARBAGE };

/* Blocks only if `fd` does. */
enum wire_status wire_receive(struct wire_reader *reader, int fd, struct message *message);
void wire_reader_clear(struct wire_reader *reader);
