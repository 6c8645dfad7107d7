/* Stepping one simulation with an exported surrogate. It needs only onnxruntime. */
#ifndef SURROGATE_H
#define SURROGATE_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct surrogate surrogate;

enum { SURROGATE_OK = 0, SURROGATE_BAD_INPUT = 2, SURROGATE_CHECK_FAILED = 3 };

/* Opens a model of any grid. Sets `axes` to 1, 2 or 3, and fills `shape` with that of the history: frames,
 * fields, x, y, z, with 1 for an axis that the grid lacks. Returns NULL on failure. */
surrogate *surrogate_open_nd(const char *path, int *axes, int shape[5]);

/* The same for a grid of two axes: frames, fields, x, y. Any other model is a failure. */
surrogate *surrogate_open(const char *path, int shape[4]);

/* How many true frames the model must start from: its history, and any that prime its memory. */
int surrogate_fewest_frames(const surrogate *model);

/* Checks `history` (oldest frame first, the last axis fastest) and, if it passes, moves it on by one frame.
 * So the newest frame is checked by the next call. `constants` and `parameters` are NULL for a model
 * without them. The model's memory is kept in the handle: to prime it, step over earlier true windows. */
int surrogate_step(surrogate *model, float *history, const float *constants, const float *parameters);

void surrogate_close(surrogate *model);

/* Why this thread's last call failed. */
const char *surrogate_error(void);

#ifdef __cplusplus
}
#endif
#endif
