/* An ALSA plugin that behaves like the mixer of a USB array: a switch and a volume for each channel.
 *
 *   ctl.NAME { type virtual_mixer; file "/abs/mixer" }
 *
 * The file holds the controls, a byte a channel: first the switches, then the volumes. */
#include <alsa/asoundlib.h>
#include <alsa/control_external.h>

static const char *const names[] = {"Headset Capture Switch", "Headset Capture Volume"};
enum { SWITCH, VOLUME, CONTROLS };

typedef struct {
    snd_ctl_ext_t ext;
    int file, channels;
} mixer_t;

static int count(snd_ctl_ext_t *ext) { return CONTROLS; }

static int list(snd_ctl_ext_t *ext, unsigned offset, snd_ctl_elem_id_t *id) {
    snd_ctl_elem_id_set_interface(id, SND_CTL_ELEM_IFACE_MIXER);
    snd_ctl_elem_id_set_name(id, names[offset]);
    return 0;
}

static snd_ctl_ext_key_t find(snd_ctl_ext_t *ext, const snd_ctl_elem_id_t *id) {
    for (int key = 0; key < CONTROLS; key++)
        if (!strcmp(snd_ctl_elem_id_get_name(id), names[key])) return key;
    return SND_CTL_EXT_KEY_NOT_FOUND;
}

static int describe(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, int *type, unsigned *access, unsigned *values) {
    *type = key == SWITCH ? SND_CTL_ELEM_TYPE_BOOLEAN : SND_CTL_ELEM_TYPE_INTEGER;
    *access = SND_CTL_EXT_ACCESS_READWRITE;
    *values = ((mixer_t *)ext->private_data)->channels;
    return 0;
}

static int range(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, long *lowest, long *highest, long *step) {
    *lowest = *step = 0;
    *highest = 60;
    return 0;
}

static int get(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, long *values) {
    mixer_t *mixer = ext->private_data;
    unsigned char byte;
    for (int at = 0; at < mixer->channels; values[at++] = byte)
        if (pread(mixer->file, &byte, 1, key * mixer->channels + at) != 1) return -EIO;
    return 0;
}

static int set(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, long *values) {
    mixer_t *mixer = ext->private_data;
    for (int at = 0; at < mixer->channels; at++)
        if (pwrite(mixer->file, &(unsigned char){values[at]}, 1, key * mixer->channels + at) != 1) return -EIO;
    return 1;
}

static void release(snd_ctl_ext_t *ext) {
    close(((mixer_t *)ext->private_data)->file);
    free(ext->private_data);
}

static const snd_ctl_ext_callback_t callbacks = {.elem_count = count, .elem_list = list, .find_elem = find,
                                                 .get_attribute = describe, .get_integer_info = range,
                                                 .read_integer = get, .write_integer = set, .close = release};

SND_CTL_PLUGIN_DEFINE_FUNC(virtual_mixer) {
    const char *path = "";
    snd_config_t *node;
    if (!snd_config_search(conf, "file", &node)) snd_config_get_string(node, &path);
    int file = open(path, O_CLOEXEC | O_RDWR);
    if (file < 0) return -ENODEV;
    mixer_t *mixer = malloc(sizeof *mixer);
    *mixer = (mixer_t){.file = file, .channels = lseek(file, 0, SEEK_END) / CONTROLS};
    mixer->ext = (snd_ctl_ext_t){.version = SND_CTL_EXT_VERSION, .callback = &callbacks, .private_data = mixer, .poll_fd = -1};
    int error = snd_ctl_ext_create(&mixer->ext, name, mode);
    if (error < 0) return release(&mixer->ext), error;
    *handlep = mixer->ext.handle;
    return 0;
}
SND_CTL_PLUGIN_SYMBOL(virtual_mixer);
