package coalescent_test

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/seq"
)

// From an alignment to the input of package mcmc.
func Example() {
	const fasta = ">oak\nAAAGTN\n>elm\nAACGTT\n>ash\nCCAGTT\n>yew\nCCCGAT\n"
	v, err := seq.ReadVariants(strings.NewReader(fasta), seq.VariantOptions{})
	if err != nil {
		log.Fatal(err)
	}
	sites, err := coalescent.Filter(v, coalescent.FilterOptions{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := sites.Mask(coalescent.MaxCompatible); err != nil {
		log.Fatal(err)
	}
	data, err := sites.Phylogeny()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("masked column", sites.Masked[0].Position)
	fmt.Println(data.NumTips(), "tips,", data.NumSites(), "sites")
	// Output:
	// masked column 3
	// 4 tips, 3 sites
}

func ExamplePhylogeny_LogLikelihood() {
	// Of three tips, 0 and 1 share a derived allele.
	data, err := coalescent.NewPhylogeny(3, [][]int{{0, 1}}, true)
	if err != nil {
		log.Fatal(err)
	}
	logLikelihood, err := data.LogLikelihood([]float64{1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("1 in %.0f\n", math.Exp(-logLikelihood))
	// Output: 1 in 54
}

func ExampleSimulate() {
	g, sizes, err := coalescent.Simulate(rand.New(rand.NewPCG(1, 2)), 40, coalescent.Exponential(128, -1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(g.NumTips(), "tips; the population has grown:", sizes[0] > sizes[38])
	// Output: 40 tips; the population has grown: true
}

func ExampleFMatrix_Distance() {
	times := []float64{1, 2, 3}
	ladder := coalescent.Genealogy{Times: times, Children: [][2]int32{{0, 1}, {4, 2}, {5, 3}}}
	balanced := coalescent.Genealogy{Times: times, Children: [][2]int32{{0, 1}, {2, 3}, {4, 5}}}
	fmt.Println(ladder.FMatrix(), balanced.FMatrix())
	fmt.Println(ladder.FMatrix().Distance(balanced.FMatrix()))
	// Output:
	// [[2] [1 3] [1 2 4]] [[2] [1 3] [0 2 4]]
	// 1 <nil>
}
