// Bench runs whole ramus jobs beside the programs that people use for them now,
// in turn and in one run, and prints CPU time, wall time, peak memory and their
// ratios. From a checkout:
//
//	go run ./bench --data DIR [JOB...]
//
// It takes peers from the PATH, names those that it does not find, and neither
// fetches nor builds them. Run it on an idle machine.
//
// To add a job, write a function func(*bench) error in a file of its own and
// give it a line in the table of jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A job is one comparison.
type job struct {
	name, about string
	run         func(*bench) error
}

var jobs = []job{
	{"tkf", "training TKF92, by kernel and threads", benchTKF},
	{"skyline", "effective samples under the Skyline, beside inPhynite", benchSkyline},
	{"fixed-size", "effective samples at a fixed population size, beside inPhynite", benchSkylineFixed},
	{"beast", "effective samples at a fixed population size, beside BEAST 2", benchSkylineBEAST},
	{"mtdna", "the Skyline of 2,534 mitochondria, from VCF to convergence", benchSkylineLarge},
	{"ebola", "dated tips under the Skygrid, beside BEAST 1", benchEbola},
	{"dated", "100 and 1,000 dated tips to convergence, under each prior", benchDatedSizes},
	{"methods", "EM, SVI, Adam and BFGS on Pfam", benchMethods},
	{"svi", "SVI beside full EM on 100,000 simulated pairs", benchSVI},
	{"geneflow", "both gene-flow models, beside their scalar twins", geneFlow},
	{"manyloci", "both gene-flow models on 5,000 and 100,000 loci", geneFlowScaling},
	{"iqtree", "fitting substitution models on a tree, beside IQ-TREE", benchIQTREE},
	{"paml", "the same beside PAML", benchPAML},
	{"treesize", "the same as tips and sites grow", benchTreeSize},
	{"cherryml", "learning a matrix from 1,000 genes, beside CherryML", benchCherryML},
	{"cherrysize", "counting cherries as families and rows grow", benchCherrySize},
	{"muscle", "aligning BAliBASE, beside MUSCLE 5", benchAlign},
	{"anneal", "the same by sequence annealing", benchAnneal},
	{"bigalign", "aligning up to 1,000 simulated proteins", benchAlignLarge},
	{"ancestors", "ancestors of simulated families, beside IQ-TREE", benchAncestors},
	{"bigtrees", "the same on trees of up to 2,000 leaves", benchAncestorSize},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	status := run(ctx, jobs, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run returns the exit status. A job that fails does not stop the others.
func run(ctx context.Context, jobs []job, args []string, stdout, stderr io.Writer) int {
	b := &bench{ctx: ctx, out: stdout, built: map[string]string{}}
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.StringVar(&b.dataDir, "data", "", "read the data sets from `DIR`")
	flags.IntVar(&b.rounds, "rounds", 0, "run each program `N` times and report the median (default: the job's choice)")
	keep := flags.Bool("keep", false, "keep the programs' outputs, and say where")
	flags.Usage = func() {
		b.printf("Usage: go run ./bench --data DIR [JOB...]\n\nJobs (default: all):\n")
		for _, j := range jobs {
			b.printf("  %-12s%s\n", j.name, j.about)
		}
		b.printf("\nFlags:\n%s", flags.FlagUsages())
	}
	complain := func(status int, err error) int {
		_, _ = fmt.Fprintln(stderr, "bench:", err)
		return status
	}
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return 0
	} else if err != nil {
		return complain(2, err)
	}
	if len(args) == 0 {
		flags.Usage()
		return 2
	}
	chosen, err := choose(jobs, flags.Args())
	if err != nil {
		return complain(2, err)
	}
	if info, err := os.Stat(b.dataDir); b.dataDir != "" && (err != nil || !info.IsDir()) {
		return complain(2, fmt.Errorf("--data: %s is not a folder", b.dataDir))
	}
	if b.temp, err = os.MkdirTemp("", "ramus-bench-"); err == nil {
		b.temp, err = filepath.Abs(b.temp)
	}
	if err != nil {
		return complain(1, err)
	}
	if *keep {
		b.printf("Outputs are kept in %s\n", b.temp)
	} else {
		defer func() { _ = os.RemoveAll(b.temp) }()
	}

	b.printf("%s on %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	status := 0
	for _, j := range chosen {
		b.printf("\n== %s: %s\n", j.name, j.about)
		switch err := j.run(b); {
		case ctx.Err() != nil:
			return complain(130, errors.New("interrupted"))
		case errors.Is(err, errNoData):
			b.skip(fmt.Sprintf("%s (%v)", j.name, err))
		case err != nil:
			status = complain(1, fmt.Errorf("%s: %w", j.name, err))
		}
	}
	if len(b.skipped) > 0 {
		b.printf("\nSkipped:\n  %s\n", strings.Join(b.skipped, "\n  "))
	}
	return status
}

// choose returns the named jobs, or all if none is named.
func choose(jobs []job, names []string) ([]job, error) {
	if len(names) == 0 {
		return jobs, nil
	}
	var chosen []job
	for _, name := range names {
		i := slices.IndexFunc(jobs, func(j job) bool { return j.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no job %q; --help lists them", name)
		}
		chosen = append(chosen, jobs[i])
	}
	return chosen, nil
}
