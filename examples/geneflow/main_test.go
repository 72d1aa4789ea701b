package main

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/spf13/pflag"
)

func TestDemoFindsItsPulse(t *testing.T) {
	// Holding p_ab at its true value spares the test its interval.
	control := clitest.Input(t, "demo.opt", "fixed_pab = 0\n")
	o := clitest.Run(t, program, "--demo", "--control", control).Want(0, "Kept 1000 of 1000", "There is evidence of gene flow", "(held)")
	// Each is allowed about three standard errors.
	for key, want := range map[string][2]float64{
		"loci": {1000, 0}, "tau1": {0.004, 3e-4}, "tau2": {0.006, 4e-4}, "theta": {0.004, 6e-4},
		"p_ab": {0, 0}, "p_ac": {0, 0.01}, "p_bc": {0.1, 0.04}, "conflict_ils": {0.221, 0.05}, "conflict_gf": {0.1, 0.04},
	} {
		if got := o.Number(key); math.Abs(got-want[0]) > want[1] {
			t.Errorf("%s is %g, want %g ± %g", key, got, want[0], want[1])
		}
	}
	if s := o.Summary(); s["converged"] != true || s["gene_flow"] != "evidence" || o.Number("log_likelihood") >= 0 {
		t.Errorf("summary: %v", s)
	}
	if strings.Count(o.File("loci.tsv"), "\n") != 1001 || !strings.Contains(o.File("conflict.svg"), "gene flow") {
		t.Error("the table or the plot is incomplete")
	}
}

func TestAphidWritesItsOwnFormats(t *testing.T) {
	o := clitest.Run(t, program, "--demo", "--model", "aphid", "--intervals").Want(0, "overstates gene flow", "clock_ratio")
	line := o.File("aphid.txt")
	if strings.Count(line, ",") != 40 || strings.Contains(line, "-1.000000") {
		t.Errorf("the line is %s", line)
	}
	if rows := strings.Count(o.File("aphid.csv"), "\n"); float64(rows) != o.Number("loci")+1 {
		t.Errorf("%d rows for %g loci", rows, o.Number("loci"))
	}
}

func TestUnfinishedFitSaysSo(t *testing.T) {
	o := clitest.Run(t, program, "--demo", "--model", "aphid", "--max-iter", "1").Want(0, "has not converged")
	if o.Summary()["converged"] != false {
		t.Error("the summary claims convergence")
	}
}

func TestRefusals(t *testing.T) {
	taxa := clitest.Input(t, "a.tax", "triplet: A, B, C\noutgroup: O\n")
	const good = "(((A:.1,B:.1):.1,C:.1):.1,O:.1);\t90\tg\n"
	clitest.Pipe(t, program, good, "-").Want(2, "--taxa")
	for _, c := range []struct{ trees, control, want string }{
		{good + "((A:1,B:1):1,C:1,O:1);\t9\tg2", "", `geneflow: stdin: line 2: "g2": the tree is unrooted`},
		{"(((A:1,B):1,C:1):1,O:1);\t9\tg", "", "no length"},
		{"(((A:1,B:1):1,c:1):1,O:1);\t9\tg", "", `"C" is in no tree`},
		{good, "max_bl = 1", "no locus is left"},
		{"(((A:.1,C:.1):.1,B:.1):.1,O:.1);\t90\tg", "fixed_theta = 1e-15\nfixed_pac = 0\nfixed_pbc = 0", "impossible under the held values"},
		{good, "speed = 9", "a.opt: line 1: "},
		{good, "fixed_pab = 0.6\nfixed_pac = 0.6", "past their bound"},
	} {
		clitest.Pipe(t, program, c.trees, "-", "--taxa", taxa, "--control", clitest.Input(t, "a.opt", c.control)).Want(1, c.want)
	}
}

func TestIndentedTreesAreCounted(t *testing.T) {
	const line = "(((A:.01,B:.01):.01,C:.02):.01,O:.03);\t900\tg\n"
	taxa := clitest.Input(t, "a.tax", "triplet: A, B, C\noutgroup: O\n")
	o := clitest.Pipe(t, program, line+" "+line, "-", "--taxa", taxa, "--model", "aphid").Want(0, "1 more were skipped")
	if o.Number("indented") != 1 || o.Number("loci") != 1 {
		t.Errorf("summary: %v", o.Summary())
	}
}

func TestInterruptedFitGivesNoVerdict(t *testing.T) {
	stopped := program
	stopped.Setup = func(flags *pflag.FlagSet) cli.Job {
		job := program.Setup(flags)
		return func(ctx context.Context, r *cli.Run) error {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			return job(ctx, r)
		}
	}
	s := clitest.Run(t, stopped, "--demo").Want(130, "has not converged").Summary()
	if _, given := s["gene_flow"]; given || s["tau1"] == nil {
		t.Errorf("summary: %v", s)
	}
}
