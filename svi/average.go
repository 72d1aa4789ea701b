package svi

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/em"
)

// Average is a running average of statistics, for those who write their own
// loop. The zero value is empty.
type Average struct {
	Sum     em.Tally
	Overall Weights
	// Groups has the weights times each batch's total count in a group.
	Groups map[string]Weights
}

// Weights sums the weights that the batches have in an average, and their
// squares.
type Weights struct{ Sum, Squares float64 }

// ESS returns the effective number of batches, Sum²/Squares.
func (w Weights) ESS() float64 {
	if w.Squares == 0 {
		return 0
	}
	return w.Sum * w.Sum / w.Squares
}

func (w Weights) update(rho, size float64) Weights {
	return Weights{(1-rho)*w.Sum + rho*size, (1-rho)*(1-rho)*w.Squares + rho*rho*size*size}
}

// Update gives the statistics of a batch the weight rho, and what came before
// the weight 1−rho.
func (a *Average) Update(rho float64, batch em.Tally) {
	if a.Sum == nil {
		a.Sum, a.Groups = em.Tally{}, map[string]Weights{}
	}
	a.Sum.Scale(1 - rho)
	a.Sum.AddScaled(rho, batch)
	a.Overall = a.Overall.update(rho, 1)
	for group := range a.Sum {
		a.Groups[group] = a.Groups[group].update(rho, floats.Norm(batch.Total(group), 1))
	}
}

// Mean returns the average. It divides by the total weight, so early averages
// are not drawn toward zero, and a prior added to them keeps its strength.
func (a *Average) Mean() em.Tally { return scaled(1/a.Overall.Sum, a.Sum) }

func scaled(f float64, t em.Tally) em.Tally {
	product := em.Tally{}
	product.AddScaled(f, t)
	return product
}

// A block sums consecutive steps, each weighted by the size of its batch.
type block struct {
	Sum           em.Tally
	LogLikelihood float64
	Items         float64
}

func pool(blocks ...block) block {
	total := block{Sum: em.Tally{}}
	for _, b := range blocks {
		total.Sum.AddScaled(1, b.Sum)
		total.LogLikelihood += b.LogLikelihood
		total.Items += b.Items
	}
	return total
}

func (b block) mean() em.Tally { return scaled(1/b.Items, b.Sum) }

// A tail holds the later steps of a run of any length in fewer than maxBlocks
// blocks, for Polyak-Ruppert averaging. The spread among them measures the noise
// of the average.
type tail struct {
	Blocks []block // the last may be unfinished
	Steps  int
}

const maxBlocks = 32

// blockSize returns how many steps a block has once that many are done.
func blockSize(steps int) int {
	size := 1
	for steps >= size*maxBlocks {
		size *= 2
	}
	return size
}

// add adds a step, and drops the blocks that lie within the first burnIn of all.
func (t *tail) add(step block, burnIn float64) {
	size := blockSize(t.Steps)
	if t.Steps%size == 0 {
		t.Blocks = append(t.Blocks, step)
	} else {
		last := &t.Blocks[len(t.Blocks)-1]
		*last = pool(*last, step)
	}
	t.Steps++
	wanted := (t.Steps+size-1)/size - int(burnIn*float64(t.Steps/size))
	t.Blocks = t.Blocks[max(0, len(t.Blocks)-wanted):]
	if blockSize(t.Steps) > size {
		var merged []block
		for two := range slices.Chunk(t.Blocks[len(t.Blocks)%2:], 2) {
			merged = append(merged, pool(two...))
		}
		t.Blocks = merged
	}
}

// due reports whether to test for convergence: four times for each doubling of
// the run, when all blocks are whole.
func (t *tail) due() bool { return t.Steps >= maxBlocks && t.Steps%(4*blockSize(t.Steps)) == 0 }

// serialDeviation estimates a standard deviation from successive differences,
// which a slow trend hardly inflates.
func serialDeviation(x []float64) float64 {
	sum := 0.0
	for i := 1; i < len(x); i++ {
		sum += (x[i] - x[i-1]) * (x[i] - x[i-1])
	}
	return math.Sqrt(sum / float64(2*(len(x)-1)))
}
