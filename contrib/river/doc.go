// Package riverwatch watches the workers of github.com/riverqueue/river. A job that hangs is
// diagnosed just before River's timeout or at the spec's deadline, whichever is earlier. The
// diagnosis is in the error that River stores with the attempt, and River retries the job.
//
// It wraps a worker, where most River plugins are middleware, because middleware runs outside the
// job's timeout and cannot learn it.
//
// It imports only River and stuckdump's own packages.
package riverwatch
