/* An ALSA plugin that behaves like a sound card: one format, one user at a time, paced by a clock of its own.
 *
 *   pcm.NAME { type virtual_card; file "/abs/in.raw"; channels 6; rate 16000; bits 16; ppm 0; playback 0 }
 *
 * With `iec958 1` its only format is IEC958_SUBFRAME_LE, as on a Raspberry Pi's HDMI. With `period 1024` its only period
 * is so many frames, as with dmix and dsnoop.
 *
 * Capture loops the file (interleaved, little-endian), as if it had been playing since the system started.
 * Playback appends to it. Rename the file away to unplug the card, and back to plug it in. While FILE.freeze exists
 * no audio moves, and while FILE.denied exists opening is refused. */
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <limits.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

typedef struct {
    snd_pcm_ioplug_t io;
    char path[PATH_MAX], *data;
    size_t bytes, frame_bytes;
    long ppm;
    uint64_t base, moved; /* The clock's frame at the start, and the frames since. */
    int file, gone, running;
} card_t;

static int marked(const char *path, const char *suffix) {
    char marker[PATH_MAX + 16];
    snprintf(marker, sizeof marker, "%s%s", path, suffix);
    return access(marker, F_OK) == 0;
}

static uint64_t clock_frames(card_t *card) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec + now.tv_nsec * 1e-9) * card->io.rate * (1 + card->ppm * 1e-6);
}

static int gone(card_t *card) {
    if (card->gone |= !marked(card->path, "")) snd_pcm_ioplug_set_state(&card->io, SND_PCM_STATE_DISCONNECTED);
    return card->gone;
}

/* Frames ready to be read, or room to write. */
static uint64_t available(card_t *card) {
    if (!gone(card) && card->running && !marked(card->path, ".freeze")) card->moved = clock_frames(card) - card->base;
    return card->moved - card->io.appl_ptr + (card->io.stream == SND_PCM_STREAM_PLAYBACK ? card->io.buffer_size : 0);
}

static int xrun(card_t *card) { return available(card) >= card->io.buffer_size && !card->gone && card->running; }

static int start(snd_pcm_ioplug_t *io) {
    card_t *card = io->private_data;
    if (gone(card)) return -ENODEV;
    card->base = clock_frames(card); /* Sound missed in an overrun is lost. */
    card->running = 1;
    return 0;
}

static int stop(snd_pcm_ioplug_t *io) { return ((card_t *)io->private_data)->running = 0; }

static int prepare(snd_pcm_ioplug_t *io) {
    card_t *card = io->private_data;
    struct itimerspec every = {{0, 8000000}, {0, 8000000}};
    card->moved = card->running = 0;
    return gone(card) ? -ENODEV : timerfd_settime(io->poll_fd, 0, &every, NULL);
}

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t *io) {
    card_t *card = io->private_data;
    return xrun(card) ? -EPIPE : (snd_pcm_sframes_t)(card->moved % io->buffer_size);
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas, snd_pcm_uframes_t offset,
                                  snd_pcm_uframes_t frames) {
    card_t *card = io->private_data;
    size_t size = card->frame_bytes;
    char *buffer = (char *)areas->addr + offset * size;
    if (io->stream == SND_PCM_STREAM_PLAYBACK) return write(card->file, buffer, frames * size) < 0 ? -errno : (long)frames;
    for (size_t i = 0; i < frames; i++)
        memcpy(buffer + i * size, card->data + (card->base + io->appl_ptr + i) % (card->bytes / size) * size, size);
    return frames;
}

static int poll_revents(snd_pcm_ioplug_t *io, struct pollfd *descriptors, unsigned count, unsigned short *events) {
    card_t *card = io->private_data;
    int ready = io->stream == SND_PCM_STREAM_PLAYBACK ? POLLOUT : POLLIN, lost = xrun(card);
    uint64_t ticks;
    if (read(io->poll_fd, &ticks, sizeof ticks) < 0 && errno != EAGAIN) return -errno;
    if (lost) snd_pcm_ioplug_set_state(io, SND_PCM_STATE_XRUN);
    *events = card->gone || lost ? ready | POLLERR : available(card) >= io->period_size ? ready : 0;
    return 0;
}

static int release(snd_pcm_ioplug_t *io) {
    card_t *card = io->private_data;
    close(io->poll_fd);
    close(card->file);
    if (card->data) munmap(card->data, card->bytes);
    free(card);
    return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {.start = start, .stop = stop, .prepare = prepare, .pointer = pointer,
                                                    .transfer = transfer, .poll_revents = poll_revents, .close = release};

static long setting(snd_config_t *conf, const char *key, long value) {
    snd_config_t *node;
    if (!snd_config_search(conf, key, &node)) snd_config_get_integer(node, &value);
    return value;
}

SND_PCM_PLUGIN_DEFINE_FUNC(virtual_card) {
    long channels = setting(conf, "channels", 6), rate = setting(conf, "rate", 16000), bits = setting(conf, "bits", 16);
    int playback = setting(conf, "playback", 0);
    unsigned accesses[] = {SND_PCM_ACCESS_RW_INTERLEAVED, SND_PCM_ACCESS_MMAP_INTERLEAVED};
    unsigned format = bits == 32 ? SND_PCM_FORMAT_S32_LE : SND_PCM_FORMAT_S16_LE;
    if (setting(conf, "iec958", 0)) format = SND_PCM_FORMAT_IEC958_SUBFRAME_LE, bits = 32;
    long period_bytes = setting(conf, "period", 0) * channels * bits / 8;
    const char *path = NULL;
    snd_config_t *node;
    struct stat status;
    if (!snd_config_search(conf, "file", &node)) snd_config_get_string(node, &path);
    if (playback != (stream == SND_PCM_STREAM_PLAYBACK) || !path || stat(path, &status)) return -ENODEV;
    if (marked(path, ".denied")) return -EACCES;
    int file = open(path, O_CLOEXEC | (playback ? O_WRONLY | O_APPEND : O_RDONLY));
    if (file < 0) return -ENODEV;
    if (flock(file, LOCK_EX | LOCK_NB)) return close(file), -EBUSY;
    char *data = playback ? NULL : mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, file, 0);
    if (data == MAP_FAILED) return close(file), -ENODEV;

    card_t *card = malloc(sizeof *card);
    *card = (card_t){.data = data, .bytes = status.st_size, .frame_bytes = channels * bits / 8, .file = file,
                     .ppm = setting(conf, "ppm", 0)};
    snprintf(card->path, sizeof card->path, "%s", path);
    card->io = (snd_pcm_ioplug_t){.version = SND_PCM_IOPLUG_VERSION, .name = "virtual card", .callback = &callbacks,
                                  .private_data = card, .poll_events = POLLIN,
                                  .poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
    int error = snd_pcm_ioplug_create(&card->io, name, stream, mode);
    if (error < 0) return release(&card->io), error;
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_ACCESS, 2, accesses);
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_CHANNELS, channels, channels);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_RATE, rate, rate);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, period_bytes ?: 64 * card->frame_bytes,
                                    period_bytes ?: 1 << 19);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_PERIODS, 2, 64);
    *pcmp = card->io.pcm;
    return 0;
}
SND_PCM_PLUGIN_SYMBOL(virtual_card);
