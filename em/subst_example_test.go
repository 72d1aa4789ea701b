package em_test

import (
	"fmt"
	"log"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
)

// This fits HKY85 to the columns of a pairwise alignment. Time is held at 1, so
// the fitted mean rate is the distance between the two sequences.
func ExampleMaximizeSubst() {
	columns := []float64{ // rows and columns are A, C, G, T
		270, 5, 22, 7,
		4, 165, 3, 25,
		24, 3, 170, 4,
		6, 21, 5, 266,
	}
	m, constraint, err := em.StartSubst("HKY85", seq.DNA, nil)
	if err != nil {
		log.Fatal(err)
	}
	for range 30 {
		bridge, stats := ctmc.NewBridge(m), ctmc.NewStats(m.Size())
		if err := bridge.Add(columns, 1); err != nil {
			log.Fatal(err)
		}
		bridge.AddTo(&stats)
		if m, err = em.MaximizeSubst(m, stats, constraint, em.SubstPrior{}); err != nil {
			log.Fatal(err)
		}
	}
	kappa, _ := m.Kappa()
	fmt.Printf("distance %.3f, kappa %.1f, frequencies %.2f\n", m.MeanRate(), kappa, m.Freqs())
	// Output:
	// distance 0.145, kappa 5.8, frequencies [0.30 0.20 0.20 0.30]
}
