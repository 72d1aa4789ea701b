package geneflow_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"

	"github.com/ramus-phylo/ramus/geneflow"
)

func ExampleSelect() {
	file := strings.NewReader("" +
		"(((human:0.004,gorilla:0.005):0.002,chimp:0.007):0.01,macaque:0.03);\t1200\tBRCA1\n" +
		"((human:0.004,chimp:0.004):0.02,macaque:0.03);\t900\tFOXP2\n")
	taxa := geneflow.Taxa{Triplet: [3]string{"human", "chimp", "gorilla"}, Outgroup: []string{"macaque"}}
	kept, err := geneflow.Select(geneflow.Scan(file), taxa, geneflow.Filters{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(kept.Loci[0].Name, kept.Loci[0].Topology, kept.Loci[0].Tips)
	fmt.Println(geneflow.MissingTriplet, kept.Dropped[geneflow.MissingTriplet])
	// Output:
	// BRCA1 ((AC)B) [0.004 0.007 0.005]
	// missing_triplet 1
}

func ExampleFit() {
	// A fifth of B's genome came from C.
	truth := geneflow.Params{Tau1: 0.004, Tau2: 0.006, Theta: 0.004, Shape: 10, Time: 0.3, Size: 0.25, CtoB: 0.2}
	rng := rand.New(rand.NewPCG(1, 1))
	trees := func(yield func(geneflow.GeneTree, error) bool) {
		for range 200 {
			g, _, err := geneflow.Simulate(rng, truth, 1000)
			if !yield(g, err) {
				return
			}
		}
	}
	kept, err := geneflow.Select(trees, geneflow.SimulatedTaxa(), geneflow.Filters{})
	if err != nil {
		log.Fatal(err)
	}
	res, err := geneflow.Fit(context.Background(), kept.Loci, geneflow.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s of flow; p_bc = %.1f\n", res.Test.Verdict(), res.Estimates[geneflow.PBC].Value)
	// Output: evidence of flow; p_bc = 0.2
}
