#pragma once

namespace tercel::cli {

/// From now on SIGINT and SIGTERM only ask for the end, so that the work can finish in good order. One that comes over
/// a second after the first ends the program. `also` is called in the signal handler.
void catch_interruptions(void (*also)() = nullptr);

bool was_interrupted();

}  // namespace tercel::cli
