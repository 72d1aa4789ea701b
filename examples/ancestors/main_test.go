package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/tkf"
)

const family = ">a\nMKWCHDEYGSNGFPRTWINAQ\n>b<&\nMKWCHEEYGSDGFPRTWVNAQ\n>c\nMRWCHDEY----FPRSWINAQ\n>d\nMRWCHDEY----FPKSWINAQ\n"

func TestDemo(t *testing.T) {
	out := clitest.Run(t, program, "--demo").Want(0, "aligned first", "LG+G4")
	if rows := strings.Count(out.File("posteriors.tsv"), "\n") - 1; float64(rows) != 7*out.Number("columns") || out.Summary()["converged"] != true {
		t.Errorf("%d posteriors, and the summary %v", rows, out.Summary())
	}
}

func TestFilesAgree(t *testing.T) {
	rows, newick := clitest.Input(t, "f.fa", family), clitest.Input(t, "t.nwk", "(((a:0.1,b<&:0.1)mine:0.2,c:0.1):0.1,d:0.1);")
	out := clitest.Run(t, program, "--tree", newick, rows).Want(0)
	for file, phrases := range map[string][]string{
		"tree.nwk":       {")mine:0.2,c:0.1)N2:0.1,d:0.1)N1;"},
		"ancestors.fa":   {">N2\nMRWCHDEY----FPRSWINAQ\n", ">mine\nMKWCHDEYGS"},
		"posteriors.tsv": {"\nmine\t9\t1\tG\t"},
		"ancestors.svg":  {">mine<", ">b&lt;&amp;<"},
	} {
		for _, phrase := range phrases {
			if !strings.Contains(out.File(file), phrase) {
				t.Errorf("%s lacks %q:\n%.400s", file, phrase, out.File(file))
			}
		}
	}
	if err := xml.Unmarshal([]byte(out.File("ancestors.svg")), new(struct{})); err != nil {
		t.Error(err)
	}

	out = clitest.Run(t, program, "--tree", newick, "--method", "beam", rows).Want(0)
	if !strings.Contains(out.File("ancestors.fa"), ">N2\nMRWCHDEYFPRSWINAQ\n") || !strings.Contains(out.File("scores.tsv"), "\nmine\t21\t-") {
		t.Errorf("beam wrote\n%s%s", out.File("ancestors.fa"), out.File("scores.tsv"))
	}
}

func TestModelFiles(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sites, err := ctmc.LG().Mixture().WithRates([]float64{1, 3}, nil)
	must(err)
	m, err := tkf.NewSiteMixture(sites, tkf.Rates{Lambda: 0.125, Mu: 0.25, R: 0.5})
	must(err)
	var whole, bare strings.Builder
	must(tkf.WriteModel(&whole, m))
	must(ctmc.WriteMixture(&bare, sites))
	rows := clitest.Input(t, "f.fa", family)
	clitest.Run(t, program, rows, "--model", clitest.Input(t, "m.json", bare.String())).Want(0, "(fitted)")
	clitest.Run(t, program, rows, "--model", clitest.Input(t, "m.json", whole.String())).Want(0, "mu 0.125, r 0.50 (from the model file)")
	clitest.Run(t, program, rows, "--model", clitest.Input(t, "m.json", strings.Replace(whole.String(), "0.125", "7", 1))).Want(1, "m.json", "7")

	genes := clitest.Input(t, "g.fa", ">a\nGATTACAGGCTCCCCATGAGTC\n>b\nGATTACAGGCT----ATGAGTC\n")
	clitest.Run(t, program, genes, "--model", "../../tkf/testdata/mixdom-v1.json+G4").Want(0, "MixDom model has no one set", "(fitted)")
}

func TestMessages(t *testing.T) {
	rows := clitest.Input(t, "f.fa", family)
	clitest.Run(t, program, rows, "--model", "WAG").Want(0, "neighbor joining", "midpoint", "WAG")
	clitest.Run(t, program, rows, "--outgroup", "d").Want(0, "rooted on the branch to d")
	clitest.Run(t, program, rows, "--outgroup", "z").Want(1, "f.fa", `"z"`)
	clitest.Run(t, program, rows, "--tree", clitest.Input(t, "t.nwk", "(a,c,x);")).Want(1, "t.nwk", `"x"`)
	clitest.Run(t, program, clitest.Input(t, "one.fa", ">a\nMKV\n")).Want(1, "one.fa", "only one sequence")
	clitest.Run(t, program, rows, "--model", "GRT").Want(2, `unknown model "GRT"`)
	clitest.Run(t, program, rows, "--max-iter", "0").Want(2, "must be positive")
}
