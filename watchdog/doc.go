// Package watchdog tracks each run of a job against its deadline. When one overruns, it reads
// the process's stacks, logs what the run waits for and where, and cancels it if asked to.
//
//	wd := watchdog.New(watchdog.Config{Logger: logger})
//	job := wd.Job("sync-invoices", watchdog.Spec{Deadline: 5 * time.Minute, Cancel: true})
//	err := job.Run(ctx, syncInvoices)
//
// A healthy run costs no goroutine and no timer, and an idle watchdog has no goroutine either.
//
// The package decides when to capture a run's stack and what to do about it: see the states in
// overdue.go. It imports the root module's other packages for the rest, and no scheduler.
package watchdog
