package geneflow

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/ramus-phylo/ramus/tree"
)

// Truth is the history of a simulated locus.
type Truth struct {
	Topology Topology
	Flow     string // such as "C->B", donor first, or "" for none
	Rate     float64
}

// SimulatedTaxa returns the names of the tips in the trees of [Simulate].
func SimulatedTaxa() Taxa { return Taxa{Triplet: [3]string{"A", "B", "C"}, Outgroup: []string{"O"}} }

// Simulate draws a gene tree from the integrated model. Each branch has a
// Poisson number of substitutions, and its length is that over sites; there is
// no error from estimating the tree. The outgroup splits off at 4·Tau2, or above
// the triplet's ancestor if that is older.
func Simulate(rng *rand.Rand, p Params, sites int) (GeneTree, Truth, error) {
	if err := p.check(sites); err != nil {
		return GeneTree{}, Truth{}, fmt.Errorf("geneflow: %w", err)
	}
	truth, u, v := p.genealogy(rng)
	truth.Rate = distuv.Gamma{Alpha: p.Shape, Beta: p.Shape, Src: rng}.Rand()
	root := max(v, 4*p.Tau2) + rng.ExpFloat64()*p.Theta/2
	node := func(label string, time float64, children ...int) tree.Node {
		count := 0.0
		if mean := time * truth.Rate * float64(sites); mean > 0 {
			count = distuv.Poisson{Lambda: mean, Src: rng}.Rand()
		}
		return tree.Node{Label: label, Children: children, Length: count / float64(sites), HasLength: true}
	}
	names := [...][3]string{AB: {"A", "B", "C"}, AC: {"A", "C", "B"}, BC: {"B", "C", "A"}}[truth.Topology]
	t := &tree.Tree{Nodes: []tree.Node{
		{Children: []int{1, 6}}, node("", root-v, 2, 5), node("", v-u, 3, 4),
		node(names[0], u), node(names[1], u), node(names[2], v), node("O", root),
	}}
	return GeneTree{Sites: sites, Tree: t}, truth, nil
}

func (p Params) flows() [5]float64 { return [...]float64{p.AB, p.AtoC, p.CtoA, p.BtoC, p.CtoB} }

func (p Params) check(sites int) error {
	sum := 0.0
	for i, chance := range p.flows() {
		if sum += chance; chance < 0 || math.IsNaN(chance) {
			return fmt.Errorf("the probability of flow %s is %g", flowNames[i], chance)
		}
	}
	ordered := 0 < p.Tau1 && p.Tau1 < p.Tau2 && p.Tau2 <= maxTime
	positive := func(x float64) bool { return 0 < x && x <= maxTime }
	pulse := 0 <= p.Time && p.Time <= 1 && positive(p.Size)
	switch {
	case sites < 1 || sites > MaxCount:
		return fmt.Errorf("a locus of %d sites; the range is 1 to %d", sites, MaxCount)
	case !ordered:
		return fmt.Errorf("the splits need 0 < tau1 < tau2 ≤ %g, not %g and %g", maxTime, p.Tau1, p.Tau2)
	case !positive(p.Theta) || !positive(p.Shape):
		return fmt.Errorf("theta and the shape of the rates must be in (0, %g], not %g and %g", maxTime, p.Theta, p.Shape)
	case sum > 1+1e-12:
		return fmt.Errorf("the probabilities of flow sum to %g, past 1", sum)
	case sum > 0 && !pulse:
		return errors.New("a pulse needs a time from 0 to 1, as a fraction of tau1, and a donor of positive size")
	}
	return nil
}

// genealogy follows the three lineages back in time to their two coalescences.
func (p Params) genealogy(rng *rand.Rand) (truth Truth, u, v float64) {
	wait := func(theta float64) float64 { return rng.ExpFloat64() * theta / 2 }
	// For each flow: the pair that it joins, when the donor's population ends,
	// and when the third lineage comes within reach.
	flows := [...]struct {
		pair       Topology
		end, third float64
	}{{AB, p.Tau1, p.Tau2}, {AC, p.Tau1, p.Tau1}, {AC, p.Tau2, p.Tau2}, {BC, p.Tau1, p.Tau1}, {BC, p.Tau2, p.Tau2}}
	together, sisters := p.Tau2, true // when all three can meet, and whether A and B can before
	draw := rng.Float64()
	for i, chance := range p.flows() {
		if draw -= chance; draw >= 0 {
			continue
		}
		flow := flows[i]
		truth.Flow = flowNames[i]
		if u = p.Time*p.Tau1 + wait(p.Size*p.Theta); u < flow.end {
			truth.Topology = flow.pair
			return truth, u, flow.third + wait(p.Theta)
		}
		together, sisters = flow.third, flow.pair == AB
		break
	}
	if u = p.Tau1 + wait(p.Theta); sisters && u < p.Tau2 {
		return truth, u, p.Tau2 + wait(p.Theta)
	}
	truth.Topology = Topology(rng.IntN(3))
	u = together + wait(p.Theta)/3
	return truth, u, u + wait(p.Theta)
}
