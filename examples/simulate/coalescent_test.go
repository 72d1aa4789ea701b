package main

import (
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/seq"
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
