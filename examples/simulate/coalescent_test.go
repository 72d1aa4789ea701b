package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func TestCoalescentScenariosFitOneTree(t *testing.T) {
	for _, scenario := range []string{"constant", "growth", "decline"} {
		o := clitest.Run(t, program, "coalescent", "--scenario", scenario, "--length", "2000", "--seed", "1").Want(0)
		v, err := seq.ReadVariants(strings.NewReader(o.File("root.fa")+o.File("sequences.fa")), seq.VariantOptions{})
		if err != nil {
			t.Fatal(err)
		}
		sites, err := coalescent.Filter(v, coalescent.FilterOptions{Root: "root"})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := sites.Phylogeny(); err != nil || len(sites.Names) != 40 || len(sites.Kept) != int(o.Number("sites")) {
			t.Errorf("%s: %v, error %v, summary %v", scenario, sites, err, o.Summary())
		}
	}
	clitest.Run(t, program, "coalescent", "--tips", "1").Want(2, "--tips")
	clitest.Run(t, program, "coalescent", "--length", "3").Want(1, "raise --length")
}

func TestDatedTipsHaveTheirDatesInTheTree(t *testing.T) {
	for _, model := range []string{"--size 2 --slope -1", "--sizes 2,1", "--sizes 2,1,3 --cutoff 2"} {
		o := clitest.Run(t, program, strings.Fields("coalescent --tips 5 --span 2 --rate 3 --length 500 --seed 1 "+model)...).Want(0)
		truth, err := tree.Read(strings.NewReader(o.File("tree.nwk")))
		if err != nil {
			t.Fatal(err)
		}
		dates := make([]float64, len(truth.Nodes))
		dates[truth.Root] = 2020 - o.Number("tmrca")
		for _, v := range slices.Backward(truth.Postorder()) {
			node := truth.Nodes[v]
			for _, child := range node.Children {
				dates[child] = dates[v] + truth.Nodes[child].Length
			}
			if got, err := seq.DatesFromNames([]string{node.Label}); node.Children == nil && (err != nil || math.Abs(got[0].Latest-dates[v]) > 1e-7) {
				t.Errorf("%s: %s lies at %g, error %v", model, node.Label, dates[v], err)
			}
		}
	}
}
