// Package cli holds what the example programs share, so that each is only
// flags, files, a library call and a report.
//
// A program is a [Program] value. Its Setup declares the flags and returns the
// [Job], which receives a [Run] and goes through three steps:
//
//	// 1. Read every input.
//	t, err := cli.Read(r, *treeFile, tree.Read)
//	if err != nil {
//		return err
//	}
//	// 2. Call the library. After Ctrl-C it still returns its best result.
//	fit, err := pkg.Fit(ctx, t, pkg.Options{Seed: r.Seed, Threads: r.Threads})
//	if cli.Failed(err) {
//		return err
//	}
//	// 3. Hand over the results, and return the interruption if there was one.
//	r.Write("tree.nwk", func(w io.Writer) error { return tree.WriteNewick(w, fit.Tree) })
//	r.Summary(cli.Results{"converged": fit.Converged})
//	r.Printf("Fitted in %d iterations.\n", fit.Iterations)
//	return err
//
// # Results
//
// [Run.Write], [Run.Create], [Run.Table] and [Run.Plot] return no error: the
// first failed write cancels the job's context and fails the run. Their files
// stay in a hidden folder until the job returns, and then move into the output
// folder, summary.json last. A job that fails therefore changes nothing.
//
// # Long runs
//
// [Run.Log] and [Run.Checkpoint] write to the output folder while the job runs.
// Under --force the earlier results go when the first of these reaches the disk,
// so check all input before that. With --resume, [Run.Resumed] returns the last
// checkpoint and each log continues from the length that it had then.
//
// # Tests
//
// [Program.Run] takes arguments and streams and returns the exit status, so an
// end-to-end test needs no second process. Package clitest wraps it.
package cli
