// Ordering and cancellation of asynchronous work.

/** Return a function whose every call aborts the previous call's signal and returns a new one. */
export function createLatestSignal(parentSignal) {
  let controller;
  parentSignal?.addEventListener("abort", () => controller?.abort());
  return () => {
    controller?.abort();
    controller = new AbortController();
    if (parentSignal?.aborted) controller.abort();
    return controller.signal;
  };
}

/** Resolve after `milliseconds`, or as soon as `signal` is aborted. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", finish);
  });
}
