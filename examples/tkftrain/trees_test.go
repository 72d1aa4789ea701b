package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

func TestTrees(t *testing.T) {
	const newick = "((a:0.3,b:0.3):0.2,(c:0.3,d:0.3):0.2);"
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	shape, err := tree.Parse(newick)
	must(err)
	truth, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.1, 0.6, 200))
	must(err)
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	for k := range 30 {
		history, err := truth.SimulateTree(rng, shape)
		must(err)
		var fasta strings.Builder
		must(seq.WriteFASTA(&fasta, history.Tips().Rows))
		must(os.WriteFile(filepath.Join(dir, fmt.Sprint(k, ".fa")), []byte(fasta.String()), 0o600))
		must(os.WriteFile(filepath.Join(dir, fmt.Sprint(k, ".nwk")), []byte(newick), 0o600))
	}
	for _, args := range [][]string{
		{"--trees", dir},
		{"--trees", filepath.Join(dir, "0.nwk"), dir, "--method", "svi", "--histories", "elbo"},
	} {
		// Some 700 indels give μ a standard error of 4%.
		run := clitest.Run(t, program, append(args, "--seed", "1")...).Want(0, "30 alignments on their trees")
		if rates := readModel(t, run).Rates(); math.Abs(rates.Mu/0.1-1) > 0.15 || math.Abs(rates.R-0.6) > 0.05 {
			t.Errorf("%q gave %+v", args, rates)
		}
	}
	clitest.Run(t, program, "--trees", dir, "--errors").Want(2, "does not go with --trees")
	clitest.Run(t, program, "--histories", "elbo", dir).Want(2, "needs --trees")
	clitest.Run(t, program, "--trees", dir, clitest.Input(t, "lone.fa", ">a\nMKV\n>b\nMKV\n")).Want(1, "no tree", "lone.nwk")
}
