package main

import (
	"math"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/geneflow"
)

func TestGeneTreesReadBackAndFollowTheFlags(t *testing.T) {
	const loci = 2000
	o := clitest.Run(t, program, "genetrees", "--flow", "C-B=0.2", "--seed", "1").Want(0)
	taxa, err := geneflow.ReadTaxa(strings.NewReader(o.File("genetrees.tax")))
	if err != nil {
		t.Fatal(err)
	}
	kept, err := geneflow.Select(geneflow.Scan(strings.NewReader(o.File("genetrees.in"))), taxa, geneflow.Filters{})
	if err != nil || len(kept.Loci) != loci {
		t.Fatalf("kept %d loci, error %v", len(kept.Loci), err)
	}
	for i, row := range strings.Split(o.File("truth.tsv"), "\n")[1 : loci+1] {
		if l := kept.Loci[i]; l.Topology != geneflow.Unresolved && !strings.HasPrefix(row, l.Name+"\t"+l.Topology.String()) {
			t.Fatalf("the truth of %+v is %s", l, row)
		}
	}
	for key, want := range map[string]float64{"conflict_gf": 0.2, "conflict_ils": 0.8 * 2 / 3 / math.E} {
		if got := o.Number(key); math.Abs(got-want) > 4*math.Sqrt(want*(1-want)/loci) {
			t.Errorf("%s is %g, want %g", key, got, want)
		}
	}
}

func TestGeneTreeRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"--flow C-D=0.1":         "such as C-B=0.1",
		"--flow C-B=0.6,A-B=0.6": "sum to 1.2",
		"--tau1 0.01":            "tau1 < tau2",
		"--loci 0":               "--loci",
	} {
		clitest.Run(t, program, append([]string{"genetrees"}, strings.Fields(args)...)...).Want(2, want)
	}
}
