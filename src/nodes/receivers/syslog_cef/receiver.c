/* receiver:syslog_cef. When the feed has no room, TCP connections are not read, which slows their
 * senders, and UDP datagrams are dropped and counted. */
#include "net/listener.h"
#include "net/udp.h"
#include "nodes/common/net_options.h"
#include "nodes/receivers/syslog_cef/feed.h"

/* How often a drain looks for sockets that have gone quiet. */
#define TICK_NS (50 * WEIR_MILLISECOND_NS)
/* For how many ticks a drain reads from a sender that does not stop. */
enum { MAX_DRAIN_TICKS = 40 };

typedef struct syslog_config {
    bool has_tcp, has_udp;
    weir_server_settings tcp;
    weir_syslog_framing framing;
    size_t max_message_bytes;
    weir_server_settings udp; /* Only its address. */
    size_t udp_buffer_bytes;
    enum { ZONE_LOCAL, ZONE_UTC } zone;
    weir_syslog_feed_config feed;
} syslog_config;

static const weir_option tcp_options[] = {
    {"listening_addr", WEIR_FIELD(STRING, syslog_config, tcp.address_text),
     .default_text = "127.0.0.1:5140", .help = "The address and port to listen on."},
    {"framing", WEIR_FIELD(ENUM, syslog_config, framing), .default_text = "newline",
     WEIR_CHOICES({"newline", WEIR_SYSLOG_NEWLINE}, {"octet_counting", WEIR_SYSLOG_OCTET_COUNTING},
                  {"nul", WEIR_SYSLOG_NUL}),
     .help = "What marks a message's end. With octet_counting, one that does not start with its "
             "length ends at a newline."},
    {"max_message_size", WEIR_FIELD(SIZE, syslog_config, max_message_bytes),
     .default_text = "64KiB", .min = "480", .max = "16MiB",
     .help = "A longer message becomes several records."},
    {"tls", WEIR_FIELD(BLOCK, syslog_config, tcp.tls), .table = weir_server_tls_option_table,
     WEIR_PRESENT(syslog_config, tcp.has_tls), .help = "Accept only TLS."},
    {"max_connections", WEIR_FIELD(COUNT, syslog_config, tcp.http.max_connections),
     .default_text = "4096", .min = "1", .help = "On each core. More wait to be accepted."},
    {WEIR_FIELD(SHARED, syslog_config, tcp.tcp), .table = weir_tcp_option_table},
    {0},
};

static const weir_option udp_options[] = {
    {"listening_addr", WEIR_FIELD(STRING, syslog_config, udp.address_text),
     .default_text = "127.0.0.1:5140", .help = "The address and port to listen on."},
    {"receive_buffer_size", WEIR_FIELD(SIZE, syslog_config, udp_buffer_bytes),
     .default_text = "4MiB", .min = "4KiB", .max = "1GiB",
     .help = "The kernel's buffer for each core. The sysctl net.core.rmem_max caps it."},
    {0},
};

static const weir_option protocol_options[] = {
    {"tcp", .kind = WEIR_OPTION_BLOCK, .table = tcp_options, WEIR_PRESENT(syslog_config, has_tcp),
     .help = "Take streams of messages."},
    {"udp", .kind = WEIR_OPTION_BLOCK, .table = udp_options, WEIR_PRESENT(syslog_config, has_udp),
     .help = "Take a message in each datagram."},
    {0},
};

static const weir_option batch_options[] = {
    {"max_size", WEIR_FIELD(COUNT, syslog_config, feed.max_records), .default_text = "1000",
     .min = "1", .max = "65535",
     .help = "Send a batch once it holds this many messages, or 1 MiB."},
    {"max_batch_duration_ms", WEIR_FIELD(COUNT, syslog_config, feed.max_wait_ms),
     .default_text = "100", .min = "1", .max = "3600000",
     .help = "Send a batch once its first message has waited this long."},
    {0},
};

static const weir_option options[] = {
    {"protocol", .kind = WEIR_OPTION_BLOCK, .table = protocol_options, .required = true,
     .help = "One protocol or both."},
    {"batch", .kind = WEIR_OPTION_BLOCK, .table = batch_options,
     .help = "How messages are gathered."},
    {"max_in_flight", WEIR_FIELD(COUNT, syslog_config, feed.max_in_flight), .default_text = "1024",
     .min = "1", .help = "Take no more on a core while this many batches are not yet delivered."},
    {"attribute_names", WEIR_FIELD(ENUM, syslog_config, feed.naming), .default_text = "df_engine",
     WEIR_CHOICES({"df_engine", WEIR_SYSLOG_AS_DF_ENGINE}, {"collector", WEIR_SYSLOG_AS_COLLECTOR}),
     .help = "Whose syslog receiver the records look like."},
    {"time_zone", WEIR_FIELD(ENUM, syslog_config, zone), .default_text = "local",
     WEIR_CHOICES({"local", ZONE_LOCAL}, {"utc", ZONE_UTC}),
     .help = "The zone of RFC 3164's times. The variable TZ sets the local one."},
    {0},
};

static const weir_metric metrics[] = {
    [WEIR_SYSLOG_UNPARSED] = {"unparsed_messages", "Messages that were kept as text."},
    [WEIR_SYSLOG_SPLIT] = {"message_continuations", "Records made of a long message's tail."},
    [WEIR_SYSLOG_DROPPED] = {"dropped_datagrams", "Datagrams for which there was no room."},
    [WEIR_SYSLOG_LOST] = {"lost_messages", "Messages that were read and never delivered."},
    [WEIR_SYSLOG_CONNECTIONS] = {"connections", "Open TCP connections.", .is_gauge = true},
    {0},
};

typedef struct syslog_state {
    weir_syslog_feed feed;
    weir_listener *listener;
    weir_udp *udp;
    weir_link reading, paused; /* Connections. */
    weir_timer tick;           /* These three are for a drain. */
    unsigned drain_ticks;
    bool listener_drains;
} syslog_state;

typedef struct connection {
    weir_node *node;
    weir_socket *socket;
    weir_syslog_framer framer;
    bool active; /* It has been read since the last tick. */
    weir_link link;
} connection;

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    syslog_config *config = component->config;
    const weir_yaml *protocol = weir_yaml_get(component->spec->config, "protocol");
    config->feed.local_time = config->zone == ZONE_LOCAL;
    if (!config->has_tcp && !config->has_udp)
        return weir_component_fail(err, component, "protocol", "needs tcp, udp or both");
    if (config->has_tcp)
        WEIR_TRY(weir_server_settings_check(&config->tcp, weir_yaml_get(protocol, "tcp"),
                                            "listening_addr", err));
    if (config->has_udp)
        WEIR_TRY(weir_server_settings_check(&config->udp, weir_yaml_get(protocol, "udp"),
                                            "listening_addr", err));
    return weir_component_need_default_port(component, err);
}

/* ---- UDP ---- */

static void count_drops(void *context, uint32_t datagrams)
{
    weir_node *node = context;
    weir_counter_add(weir_node_metric(node, WEIR_SYSLOG_DROPPED), datagrams);
    weir_node_log(node, WEIR_LOG_WARN, "datagrams were dropped: they come faster than they go on");
}

static void on_datagram(void *context, weir_str bytes)
{
    weir_node *node = context;
    syslog_state *state = node->state;
    if (weir_syslog_feed_has_room(&state->feed))
        weir_syslog_feed_add(&state->feed, (weir_syslog_frame){.bytes = bytes},
                             weir_node_wall_time(node));
    else
        count_drops(node, 1);
}

/* ---- TCP ---- */

/* The engine tells of room in the port and the budget, and the feed of a batch that has settled. */
static void await_room(weir_node *node)
{
    node->awaits_room = !weir_node_can_admit(node);
}

static void move_to(weir_link *list, connection *c)
{
    weir_list_remove(&c->link);
    weir_list_append(list, &c->link);
}

static void free_connection(connection *c)
{
    weir_counter_add(weir_node_metric(c->node, WEIR_SYSLOG_CONNECTIONS), (uint64_t)-1);
    weir_list_remove(&c->link);
    weir_socket_close(c->socket);
    weir_writer_release(&c->framer.held);
    weir_free(c);
}

/* A last message needs no trailer. */
static void end_connection(connection *c)
{
    syslog_state *state = c->node->state;
    weir_syslog_feed_add(&state->feed, weir_syslog_last_frame(&c->framer),
                         weir_node_wall_time(c->node));
    free_connection(c);
}

static void on_data(void *context, weir_str bytes)
{
    connection *c = context;
    syslog_state *state = c->node->state;
    uint64_t wall_ns = weir_node_wall_time(c->node);
    weir_syslog_frame frame;
    c->active = true;
    while (bytes.len > 0 && !c->framer.held.failed) {
        if (!weir_syslog_feed_has_room(&state->feed)) {
            weir_socket_pause(c->socket, bytes);
            move_to(&state->paused, c);
            await_room(c->node);
            return;
        }
        if (weir_syslog_next_frame(&c->framer, &bytes, &frame))
            weir_syslog_feed_add(&state->feed, frame, wall_ns);
    }
    if (c->framer.held.failed) {
        weir_node_log(c->node, WEIR_LOG_ERROR, "a connection was closed: out of memory");
        end_connection(c);
    } else if (c->framer.held.len == 0) {
        weir_writer_release(&c->framer.held); /* Idle connections must not fill the budget. */
    }
}

static void on_end(void *context, weir_net_fault fault, const char *reason)
{
    connection *c = context;
    if (fault != WEIR_FAULT_NONE)
        weir_node_log(c->node, WEIR_LOG_WARN, "a connection broke: %s", reason);
    end_connection(c);
}

static void on_accept(void *context, weir_socket *socket)
{
    static const weir_socket_handler handler = {.on_data = on_data, .on_end = on_end};
    weir_node *node = context;
    const syslog_config *config = node->config;
    syslog_state *state = node->state;
    connection *c = WEIR_NEW(node->pool, connection);
    if (c == NULL) {
        weir_socket_close(socket);
        return;
    }
    *c = (connection){
        .node = node,
        .socket = socket,
        .framer = {config->framing, config->max_message_bytes, weir_writer_on(node->pool)},
        .active = true,
    };
    weir_list_append(&state->reading, &c->link);
    weir_counter_add(weir_node_metric(node, WEIR_SYSLOG_CONNECTIONS), 1);
    weir_socket_limit_reads(socket, 64 * WEIR_KIB);
    weir_socket_start(socket, &handler, c);
}

static void on_listener_drained(void *context)
{
    syslog_state *state = ((weir_node *)context)->state;
    weir_listener_close(state->listener);
    state->listener = NULL;
}

static void resume_if_room(weir_syslog_feed *feed)
{
    syslog_state *state = feed->node->state;
    if (weir_list_is_empty(&state->paused)) return;
    if (!weir_syslog_feed_has_room(feed)) {
        await_room(feed->node);
        return;
    }
    WEIR_LIST_EACH (link, &state->paused) {
        connection *c = WEIR_CONTAINER_OF(link, connection, link);
        c->active = true;
        move_to(&state->reading, c);
        weir_socket_resume(c->socket);
    }
}

/* ---- The node ---- */

static bool has_sockets(const syslog_state *state)
{
    return state->listener != NULL || state->udp != NULL || !weir_list_is_empty(&state->reading) ||
           !weir_list_is_empty(&state->paused);
}

/* What the kernel has accepted, its senders take for delivered. So a drain listens for one more
 * tick, lets handshakes finish, and closes each socket only once it is quiet. Time spent without
 * room does not count. */
static void close_quiet_sockets(syslog_state *state)
{
    state->drain_ticks += weir_list_is_empty(&state->paused);
    bool is_late = state->drain_ticks >= MAX_DRAIN_TICKS;
    if (!state->listener_drains && state->listener != NULL) weir_listener_drain(state->listener);
    state->listener_drains = true;
    if (state->udp != NULL && (is_late || !weir_udp_has_input(state->udp))) {
        weir_udp_close(state->udp);
        state->udp = NULL;
    }
    WEIR_LIST_EACH (link, &state->reading) {
        connection *c = WEIR_CONTAINER_OF(link, connection, link);
        if (is_late || (!c->active && !weir_socket_has_input(c->socket)))
            end_connection(c);
        else
            c->active = false;
    }
    weir_syslog_feed_flush(&state->feed);
}

static void on_tick(weir_timer *timer)
{
    syslog_state *state = WEIR_CONTAINER_OF(timer, syslog_state, tick);
    close_quiet_sockets(state);
    resume_if_room(&state->feed);
    if (has_sockets(state)) weir_node_after(state->feed.node, timer, TICK_NS, on_tick);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const syslog_config *config = node->config;
    syslog_state *state = node->state;
    weir_syslog_feed_start(&state->feed, node, &config->feed, resume_if_room);
    weir_list_init(&state->reading);
    weir_list_init(&state->paused);

    int fd;
    if (config->has_udp) {
        weir_udp_config udp = {config->udp_buffer_bytes, on_datagram, count_drops, node};
        WEIR_TRY(weir_node_listen(node, &config->udp.address.any, SOCK_DGRAM, &fd, err));
        WEIR_TRY(weir_udp_create(node->host->loop, node->pool, fd, &udp, &state->udp, err));
    }
    if (!config->has_tcp) return WEIR_OK;
    weir_listener_config tcp = {
        .name = node->component->name,
        .tls = config->tcp.has_tls ? &config->tcp.tls : NULL,
        .tcp = weir_tcp_options_of(&config->tcp.tcp),
        .max_connections = config->tcp.http.max_connections,
        .on_accept = on_accept,
        .on_drained = on_listener_drained,
        .context = node,
    };
    WEIR_TRY(weir_node_listen(node, &config->tcp.address.any, SOCK_STREAM, &fd, err));
    return weir_listener_create(node->host->loop, node->pool, fd, &tcp, &state->listener, err);
}

static void wake(weir_node *node)
{
    resume_if_room(&((syslog_state *)node->state)->feed);
}

static void drain(weir_node *node)
{
    syslog_state *state = node->state;
    weir_syslog_feed_flush(&state->feed);
    weir_node_after(node, &state->tick, TICK_NS, on_tick);
}

static bool busy(const weir_node *node)
{
    const syslog_state *state = node->state;
    return has_sockets(state) || !weir_syslog_feed_is_empty(&state->feed);
}

static void stop(weir_node *node)
{
    syslog_state *state = node->state;
    weir_timer_stop(&state->tick);
    weir_listener_close(state->listener);
    weir_udp_close(state->udp);
    WEIR_LIST_EACH (link, &state->paused)
        free_connection(WEIR_CONTAINER_OF(link, connection, link));
    WEIR_LIST_EACH (link, &state->reading)
        free_connection(WEIR_CONTAINER_OF(link, connection, link));
    weir_syslog_feed_stop(&state->feed);
}

const weir_node_type weir_syslog_cef_receiver = {
    .urn = "urn:otel:receiver:syslog_cef",
    .summary = "Takes syslog (RFC 3164 and RFC 5424) and CEF, over UDP, TCP and TLS.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(syslog_config),
    .state_size = sizeof(syslog_state),
    .check = check,
    .start = start,
    .wake = wake,
    .drain = drain,
    .busy = busy,
    .stop = stop,
};
