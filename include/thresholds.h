/* Every number that decides what graphwatch says, with its reason. Each has a unit test on either side of it, and
 * `make lint` checks that a test names it.
 *
 * A plain majority, and "the second half of the run", are definitions and are not listed. Neither are the sizes of
 * tables, or how many rows a report shows. A tick is a step or a pass; docs/analysis.md explains the two clocks. */
#pragma once

#define KIB (1ull << 10)
#define MIB (1ull << 20)
#define MILLISECONDS 1000ull /* all times are in microseconds */
#define SECONDS (1000 * MILLISECONDS)

/* ---- The shim's hint that recording goes on. It knows no steps, so it weighs each recording. */

/* 24 repeats in a working program reach it, and a start-up needs 240 different graphs or 2,400 layers. */
#define HINT_WEIGHT 2400
/* A known graph again, after the program has got on with its work: the sign of a loop. */
#define HINT_WEIGHT_OF_REPEAT_AT_WORK 100
/* A new graph may be one more bucket. */
#define HINT_WEIGHT_OF_NEW_GRAPH 10
/* A known graph with no work in between may be the next layer. */
#define HINT_WEIGHT_OF_REPEAT 1
/* A warm-up replays a graph fewer times than this. */
#define HINT_REPLAYS_OF_WORK 12
/* The driver refuses some updates, so a recording after this many is healthy. */
#define HINT_UPDATES_THAT_EXCUSE 10
/* Recording is dying down if the second half of the weight took over this many times the launches of the first. */
#define HINT_SLOWING 3

/* ---- The shim's hint that graph pools keep growing */

/* Enough captures that one large shape does not decide a round. */
#define POOL_HINT_CAPTURES_PER_ROUND 12
/* Less steady growth than this is not worth a line in the job's log. */
#define POOL_HINT_GROWTH (256 * MIB)
/* Growth is dying down if a round has this many times less growth, or more launches, than the one before. */
#define POOL_HINT_SLOWING 2
/* Pools above this size, or this share of the device, are near doing harm: then any launch counts as work. */
#define POOL_HINT_LARGE_BYTES (1024 * MIB)
#define POOL_HINT_LARGE_PERCENT 25

/* ---- Steps */

/* Start-up code repeats a few times too, so fewer turns than this make no loop. */
#define TURNS_OF_A_LOOP 8
/* What follows a program's main loop is at most this share of the loop. More follows one that builds a model. */
#define AFTER_LOOP_PERCENT 25
/* Libraries take their workspaces in a line's first allocations, so those may have other sizes. */
#define WARM_UP_ALLOCATIONS 5
/* A line that replays each new graph at most this often, before the main loop, only warms it up. */
#define WARM_UP_REPLAYS 5
/* One run of an optimizer marks no interval. */
#define LEAST_OPTIMIZER_RUNS 2
/* A call that comes over this many times as often after the last step as in one belongs to an evaluation. */
#define EVALUATION_FACTOR 2

/* ---- Phases */

/* A server that does nothing for this long between two steps has no requests. */
#define IDLE_SERVER SECONDS
/* A loop with a smaller share of the run's steps only prepares for the main work, or rounds it off. */
#define MAIN_LOOP_PERCENT 10
/* A trend begins after a pause that is over this many times any later one. */
#define ONSET_PAUSE_FACTOR 4

/* ---- Reading memory and NCCL calls */

/* PyTorch gives a block of up to this size exactly, and may pad a larger one by up to this much. */
#define ALLOCATOR_SLACK MIB
/* Another process may allocate on the card during an instantiation. Growth beyond this is taken to be its doing. */
#define EXECUTABLE_BYTES_AT_MOST (64 * MIB)
#define EXECUTABLE_BYTES_PER_NODE_AT_MOST (64 * KIB)
/* A context with its loaded kernels takes some hundreds of MiB. More that is unexplained is another process's. */
#define MORE_THAN_A_CONTEXT (1536 * MIB)
/* A wait for the device that takes this long is no longer just the cost of the call. */
#define LONG_DEVICE_WAIT (10 * MILLISECONDS)
/* The pauses before a rank's first NCCL calls are start-up and compilation, and say nothing of later ones. */
#define NCCL_WARM_UP_CALLS 8

/* ---- Whether something that repeats is dying down */

/* A healthy FSDP2 job records for this long, until its addresses repeat. */
#define WARM_UP_TICKS 5
/* The second half of a shorter run is still warm-up. */
#define TICKS_TO_JUDGE (2 * WARM_UP_TICKS)
/* Fewer ticks than this without a recording are chance, and neither a pause nor an end. */
#define SHORTEST_QUIET 3
/* It has stopped if the final quiet is over this share of its longest pause, and goes on if at most that share. */
#define STOPPED_QUIET_PERCENT 200
#define ONGOING_QUIET_PERCENT 150
/* It has settled if the final quiet is also this share of the ticks at which it happened. */
#define SETTLED_QUIET_PERCENT 25

/* ---- unbounded-rerecord and slow-settling. "Late" is in the second half of the run. */

/* On an H200 a recording stalls a step for as long as tens of replays save, so one with this many has earned its cost.
 */
#define REPLAYS_THAT_PAY 50
/* Fewer replays than this are hardly any. A benchmark or a trial makes at least so many. */
#define REPLAYS_OF_A_TRIAL 5
/* New graphs that are hardly replayed cost more than all graphs save if one still comes in this many ticks. */
#define TICKS_PER_COSTLY_RECORDING 10
/* Late ticks that prove a loop. New shapes may be buckets that come late, so they need more than repeats do, unless
 * they replace the old ones. */
#define LATE_REPEATS 5
#define LATE_REPLACEMENTS 4
#define LATE_ADDITIONS 12
/* Repeats that came back after a pause this often will come back again. One time fewer is unclear. */
#define BURSTS_OF_REPEATS 3
/* Buckets that fill at random slow down by more than this from the first half to the second. */
#define KEPT_RATE_PERCENT 50
/* A program with this many updated launches for each recording lives by updates, some of which the driver refuses. */
#define UPDATES_PER_RECORDING 10
/* Recording at more ticks than this is well past a healthy warm-up. */
#define SLOW_TICKS (2 * WARM_UP_TICKS)
/* A run cannot pass if it recorded in this many late steps, and in this share of them. Fewer are stragglers. */
#define UNSETTLED_STEPS 3
#define UNSETTLED_PERCENT 10
/* The wording allows for a step or two that is cut off or misread: "at every step", "with no sign of stopping". */
#define EVERY_STEP_PERCENT 95
#define NOT_SLOWING_PERCENT 80

/* ---- Which line keeps a graph's inputs moving */

/* The first step creates optimizer state and workspaces, and the second is the first to find its leftovers. */
#define FIRST_COMPARABLE_STEP 3
/* The allocator's addresses can take this many steps to show a change. */
#define STEPS_FROM_CHANGE_TO_RECORDING 3
/* One change before a recording is chance. */
#define CHANGES_TO_SUSPECT 2
/* How surely each kind of change is a cause. The last, padding or order, can also be an effect of the movement. */
#define SUSPICION_OF_GROWTH 1.0
#define SUSPICION_OF_SIZE 0.9
#define SUSPICION_OF_COUNT 0.8
#define SUSPICION_OF_LIFETIME 0.7
#define SUSPICION_OF_EFFECT 0.05
/* Another stream's allocations come from other segments, and can hardly push the moved buffers around. */
#define SUSPICION_IF_FAR 0.1
/* A suspect that is over this many times less likely than the first would only distract. */
#define SECOND_SUSPECT_FACTOR 3

/* ---- memory-growth, pool-growth and out-of-memory */

/* Three steps for each quarter of the run. */
#define STEPS_TO_JUDGE_GROWTH 12
/* Fewer rises are single steps up. After a pause in something that rose before, chance can make more look steady. */
#define LEAST_RISES 4
#define RISES_AFTER_A_PAUSE 12
/* A cache that fills at random keeps less than this of its rate from the first half of its rise to the second. */
#define LEAK_KEPT_RATE_PERCENT 50
/* After a fast start, this many rises whose last two quarters keep this much of the second's rate are steady. */
#define RISES_AFTER_FAST_START 32
#define STEADY_RATE_PERCENT 80
/* Memory that has been given back before leaks only if it rises this many times as far, or for this many times as long.
 */
#define TEETH_TO_OUTGROW 3
/* One line may grow by what another gives up. It leaks only if the whole device grows by this share of it. */
#define LEAK_NET_PERCENT 50
/* Growth that needs more steps than this to fill the device is too slow to matter. */
#define STEPS_THAT_MATTER 1000000
/* A job that is dying may still allocate this much, and enter this many more steps, to write a checkpoint. */
#define ALLOCATIONS_WHILE_DYING 1000
#define STEPS_WHILE_DYING 1
/* To spare a smaller share of what the process holds would only put the failure off. */
#define CAUSE_PERCENT 5
/* Tensors pin a segment down if they fill at most this share of it. */
#define PINNING_PERCENT 10
/* Results pile up within a step if they come from this many calls of a model, or are enlarged this often. */
#define BATCHES_OF_A_PILE 6
/* Fewer streams are a job's own few, which need their workspaces. */
#define STREAMS_WITH_WORKSPACES 6
/* Waste is worth a warning from this share of what there is, and from the sizes below. */
#define WASTED_PERCENT 10
#define LEAST_GARBAGE (64 * MIB)
#define LEAST_STRANDED (256 * MIB)
/* A program that collects after each trial finds only that trial's tensors. */
#define STEPS_OF_GARBAGE 3
/* Double and quadruple buffering take turns on fewer streams. */
#define STRANDING_STREAMS 8
/* Libraries keep pools of up to 32 streams, which fill one by one. */
#define LEAKED_STREAMS 40
/* A rank that makes more of its allocations on a device, against those on its own, works there. */
#define STRAY_ALLOCATIONS_PERCENT 25
/* The allocator rounds a request up, so a device is full unless over this many times the request is left. */
#define ROOM_PER_REQUEST 2
/* Pools pad and split their blocks, so up to this many times the need, or this many bytes over it, is usual. */
#define POOL_EXCESS_FACTOR 3
#define POOL_EXCESS_BYTES (256 * MIB)
/* Fewer late steps with pool growth may be the last buckets. */
#define LATE_POOL_GROWTH_STEPS 8

/* ---- low-graph-coverage */

/* Kernels outside graphs are counted in batches, which fewer steady steps cannot average out. */
#define STEPS_TO_JUDGE_COVERAGE 3

/* ---- Hangs */

/* A healthy rank may pause for this long, or for this many times its longest pause so far: checkpoints and evaluation
 * come round again, and the next may take longer. */
#define LEAST_STALL (10 * SECONDS)
#define STALL_PER_PAUSE 2
/* Enough where the wait is known to be in vain, since the peer has left or graphs hold the communicator. */
#define BRIEF_WAIT SECONDS
/* A running rank that did something this recently may yet come. */
#define BUSY_WITHIN (2 * SECONDS)
/* Ranks finish creating a communicator up to this far apart, and free-running clocks drift by up to 100 ppm. */
#define CREATION_SPREAD SECONDS
#define CLOCK_DRIFT_PPM 100
/* A busy machine lets the heartbeat skip, so a process may have lived for this many beats after its last. */
#define HEARTBEATS_MISSED 3
/* Less idle time than this many beats is within the error of the last sign of life. */
#define HEARTBEATS_OF_IDLENESS 2
/* A job that exits need not have waited for its last launches, so only one that took this long is stuck. */
#define STUCK_LAUNCH (3 * SECONDS)

/* ---- rank-imbalance. Rank 0 often logs and evaluates, so an outlier must be far out, both in share and in amount. */

#define OUTLIER_MEMORY_PERCENT 150
#define OUTLIER_MEMORY_BYTES (256 * MIB)
#define OUTLIER_RECORDINGS_FACTOR 2
#define OUTLIER_RECORDINGS 8
/* The slow rank has at most this share of its peers' long waits, of which there must be too many for chance. */
#define OUTLIER_WAITS_PERCENT 10
#define OUTLIER_PEER_WAITS 50
/* If more than one rank in this many stands out, those ranks have a role of their own. */
#define PEERS_PER_OUTLIER 4

/* ---- regression, and findings against a baseline */

/* Runs of one program differ by a few percent. --tolerance replaces it. */
#define DEFAULT_TOLERANCE_PERCENT 10
/* PyTorch's allocator takes memory in segments of up to this size, so one more of those means nothing. */
#define RESERVED_SLACK (20 * MIB)
/* Coverage is rounded to whole percents. */
#define COVERAGE_SLACK_PERCENT 1

/* ---- What a finding lists beside its main cause. A smaller share of the whole, or of the largest, would distract. */

#define LISTED_LEAK_PERCENT 5
#define LISTED_HOLDER_PERCENT 5
#define LISTED_PART_PERCENT 1
#define LISTED_BUFFER_PERCENT 10
#define LISTED_EAGER_PERCENT 10

/* ---- graphwatch diff. Tolerances are shares of the lower figure. */

/* The second half of a shorter run has no whole step. */
#define STEPS_FOR_A_WINDOW 3
/* Each half of a shorter window would be mostly the edges of batches. */
#define STEPS_TO_SPLIT_WINDOW 8
/* What a line keeps is judged by quarters of the run, which need a step each. */
#define STEPS_FOR_FLOORS 4
/* Quartiles of fewer step times are noise. */
#define STEPS_TO_COMPARE_TIME 5
/* Counts are spread over steps from batches, and what comes in under half of the steps is no part of a usual one. */
#define COUNT_TOLERANCE 0.02
#define COUNT_IN_MOST_STEPS 0.5
/* Blocks are padded, growth is a slope over few points, and collectives of varying size follow the data. */
#define BYTES_TOLERANCE 0.1
#define GROWTH_TOLERANCE 0.5
#define VOLUME_TOLERANCE 0.25
/* A line with a smaller share of the memory explains no difference. */
#define SHARE_THAT_MATTERS 0.01
/* A card's usable size moves a little with the driver, and with error correction. */
#define DEVICE_SIZE_TOLERANCE 0.02
/* Where nothing else differs, a small change in time is more likely noise. */
#define TIME_TOLERANCE 0.05
#define TIME_TOLERANCE_ALONE 0.25

/* ---- The cells that the HTML report marks as unlike the other ranks' */

/* Of two ranks, neither is the odd one. */
#define RANKS_FOR_A_NORM 3
/* Times follow the host's load, and ranks start seconds apart. */
#define RANK_TIME_TOLERANCE 0.25
#define RANK_DURATION_SLACK (5 * SECONDS)
#define RANK_STEP_TIME_SLACK MILLISECONDS
/* Recordings and memory follow each rank's own data. */
#define RANK_AMOUNT_TOLERANCE 0.1

/* ---- Names */

/* A tensor is taken for the whole of what a line has gathered if their sizes differ by no more than this. */
#define JOINED_SIZE_PERCENT 25
/* A path keeps a leak if it leads to this share of what the stack has gained, or to this many of its blocks. */
#define KEPT_PERCENT 40
#define KEPT_BLOCKS 64
/* Before a leak has gone on for this many steps, the variable that holds the latest tensor has that share too. */
#define STEPS_TO_SEE_KEEPER 6
/* A graph that is built anew in each step is about as large in every walk. */
#define GRAPH_GROWTH_FACTOR 3

/* ---- Wrong results */

/* Of the replays that use pools, this share must lose its outputs unread. */
#define LOST_OUTPUTS_PERCENT 25

/* ---- Speed */

#define STEPS_TO_JUDGE_SPEED 10
/* A cost below this share of a step, or of its kernels, is not worth a word. */
#define NOTABLE_PERCENT 5
/* Logging and clipping bring a few waits to any step, and forward and backward a few replays. */
#define MANY_IN_A_STEP 8
/* What the host loses on each, as estimates. They are usual figures for current cards, and not taken from the trace, so
 * that a note is the same on the stand-in. */
#define ROUND_TRIP_MICROSECONDS 25
#define DRIVER_CALL_MICROSECONDS 100
#define REPLAY_MICROSECONDS 8
/* A replay costs about what two or three launches do. */
#define TINY_GRAPH_NODES 3
/* Any loader takes some time to put a batch together. */
#define SAMPLES_IN_LOADERS 3
#define SHORTEST_DATA_WAIT (2 * MILLISECONDS)
#define DATA_WAIT_PERCENT 15
#define STEADY_RECOMPILATIONS 3
/* Twice as many for a server. */
#define FALLBACK_PERCENT 10
#define DEVICE_BOUND_PERCENT 80
