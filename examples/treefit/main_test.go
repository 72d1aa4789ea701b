package main

import (
	"math"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli/clitest"
)

func TestDemoRanksTheTrueModelFirst(t *testing.T) {
	out := clitest.Run(t, program, "--demo", "--model", "JC", "--model", "GTR+G4", "--model", "HKY+G4").Want(0, "HKY+G4, the best by BIC")
	estimates, _ := out.Summary()["estimates"].(map[string]any)
	if kappa, _ := estimates["kappa"].(float64); kappa < 3 || kappa > 5 || out.Summary()["converged"] != true {
		t.Errorf("summary %v", out.Summary())
	}
	for file, lines := range map[string]int{"rates.tsv": 801, "models.tsv": 4, "branches.tsv": 14} {
		if got := strings.Count(out.File(file), "\n"); got != lines {
			t.Errorf("%s has %d lines, want %d", file, got, lines)
		}
	}
	again := clitest.Run(t, program, "--model", out.Path("model.json"), "--tree", out.Path("tree.nwk"), "--fix-lengths", "demo/genes.fa").Want(0)
	if got, want := again.Number("log_likelihood"), out.Number("log_likelihood"); math.Abs(got-want) > 1e-8 {
		t.Errorf("the written model and tree score %v, want %v", got, want)
	}
}

func TestProteinWithoutTree(t *testing.T) {
	proteins := clitest.Input(t, "p.fa", ">a\nMKVLAWEDF\n>b\nMRVLSWEDF\n>c\nMRILSW-EY\n>d\nMRILSW-EY\n")
	out := clitest.Run(t, program, "--model", "WAG+F", proteins).Want(0, "neighbor joining", "On its lower bound")
	again := clitest.Run(t, program, "--model", out.Path("model.dat"), "--tree", out.Path("tree.nwk"), "--fix-lengths", proteins).Want(0)
	if got, want := again.Number("log_likelihood"), out.Number("log_likelihood"); math.Abs(got-want) > 1e-6 {
		t.Errorf("model.dat scores %v, want %v", got, want)
	}
}

func TestMessages(t *testing.T) {
	genes := clitest.Input(t, "g.fa", ">a\nATGTGAAAA\n>b\nATGTGGAAG\n>c\nATGTGGAAC\n")
	newick := func(text string) string { return clitest.Input(t, "t.nwk", text) }
	clitest.Run(t, program, genes, "--model", "GY", "--code", "2").Want(0, "omega")
	clitest.Run(t, program, genes, "--max-iter", "2").Want(0, "NOT CONVERGED")
	clitest.Run(t, program, genes, "--model", "GY").Want(1, "g.fa", "stop codon", `"a"`, "4")
	clitest.Run(t, program, clitest.Input(t, "g.fa", ">a\nATGA\n>b\nATGA\n"), "--model", "GY").Want(1, "multiple of")
	clitest.Run(t, program, clitest.Input(t, "g.fa", ">a\nAAA\n>b\nA-A\n")).Want(0, "No site varies")
	clitest.Run(t, program, genes, "--model", "GRT").Want(2, `unknown model "GRT"`)
	clitest.Run(t, program, genes, "--tree", newick("(a,b,x);")).Want(1, "t.nwk", `"x"`, `"c"`)
	clitest.Run(t, program, genes, "--tree", newick("(a:1,b:-1,c);")).Want(1, "negative", `"b"`)
	clitest.Run(t, program, genes, "--tree", newick("(a:1,b,c:1);"), "--fix-lengths").Want(1, "no length", `"b"`)
	clitest.Run(t, program, genes, "--tree", newick("(a:0,b:0,c:1);"), "--fix-lengths").Want(1, "site 6 is impossible")
	clitest.Run(t, program, genes, "--tree", newick("(a:6,b:6,c:9);"), "--fix-lengths").Want(0, "not in years")
	clitest.Run(t, program, genes, "--fix-lengths").Want(2, "needs --tree")
	clitest.Run(t, program, genes, "--model", "JC", "--model", "LG").Want(2, "cannot be compared")
	clitest.Run(t, program, "--demo", "--model", "LG").Want(1, "looks like DNA")
}
