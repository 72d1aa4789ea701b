package main

import (
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli/clitest"
)

func TestDemo(t *testing.T) {
	for _, method := range []string{"accurate", "fsa"} {
		out := clitest.Run(t, program, "--demo", "--method", method).Want(0, "by the "+method+" method")
		if rows := strings.Count(out.File("confidence.tsv"), "\n") - 1; float64(rows) != out.Number("columns") || out.Number("mean_confidence") < 0.9 {
			t.Errorf("%d confidences, and the summary %v", rows, out.Summary())
		}
	}
}

func TestRowsComeBackAsGiven(t *testing.T) {
	const input = ">z first\nMKWCHDEYFP\n>a\nmkwce-yfp\n>z again\nMKWCHDEYFP\n>none\n"
	out := clitest.Pipe(t, program, input, "-").Want(0, `"none" is empty`, "4 (2 distinct)")
	if got, want := out.File("alignment.fa"), ">z first\nMKWCHDEYFP\n>a\nmkwc--eyfp\n>z again\nMKWCHDEYFP\n>none\n----------\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestMessages(t *testing.T) {
	const model = "../../tkf/testdata/mixdom-v1.json"
	genes := clitest.Input(t, "g.fa", ">a\nGATTACAGGCTCCCCATGAGTCTAAGC\n>b\nGATTACAGGCTATGAGTCTAAGC\n>c\nTTTGTTTGGGTGTTTTGGTTGTTTG\n")
	clitest.Run(t, program, genes).Want(0, "HKY85", `likeness of "c"`)
	clitest.Run(t, program, genes, "--model", model).Want(0, "MixDom")
	clitest.Run(t, program, genes, "--model", genes).Want(1, "g.fa")
	clitest.Run(t, program, clitest.Input(t, "e.fa", ">a\n>b\n")).Want(1, "e.fa", "empty")
	clitest.Run(t, program, genes, "--gap-factor", "2").Want(2, "needs --method fsa")
	clitest.Run(t, program, genes, "--refine", "-1").Want(2, "0 or more")
}
