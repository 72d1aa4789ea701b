package fastcherries

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"gonum.org/v1/gonum/mathext"
)

// A Timer estimates the times and rates of one family after another. It is one
// worker's scratch memory.
type Timer[S ~uint16] struct {
	tables []*Table // the family gets one of them
	table  *Table
	grid   []float64

	columns int
	codes   []uint16 // by pair, then column
	times   []int    // on the grid, by pair
	fixed   bool     // whether the times are known
	classes []uint8  // by column

	scores            []float32 // log-likelihoods, by column and then class
	posteriors, trial []float32 // the same, exponentiated and not normalized
	cells             []int32

	ancestors int
	block     block
}

// NewTimer returns a Timer that chooses among tables for one model and grid.
// They have equally many rate classes, and come in order of their variance.
func NewTimer[S ~uint16](tables []*Table) *Timer[S] {
	return &Timer[S]{tables: tables, grid: tables[0].Times}
}

// Load starts on a family, given the two rows of each pair and their times, or
// nil if those are to be estimated. There must be a pair and a column.
func (t *Timer[S]) Load(pairs [][2][]S, times []float64) {
	t.table, t.columns, t.fixed = t.tables[0], len(pairs[0][0]), times != nil
	t.codes, t.times = reuse.Sized(t.codes, len(pairs)*t.columns), reuse.Sized(t.times, len(pairs))
	t.scores = reuse.Sized(t.scores, t.columns*len(t.table.Rates))
	t.cells, t.classes = reuse.Sized(t.cells, t.columns), make([]uint8, t.columns)
	for i, pair := range pairs {
		time := -math.Log1p(-min(t.setPair(i, pair[0], pair[1]), 0.9))
		if t.fixed {
			time = times[i]
		}
		t.times[i], _ = Nearest(t.grid, time)
	}
}

// setPair returns the share of the compared columns that differ.
func (t *Timer[S]) setPair(i int, x, y []S) float64 {
	shared, differ, codes := 0, 0, t.row(i)
	states := S(t.table.States)
	for j, a := range x {
		b := y[j]
		if codes[j] = 0; max(a, b) < states {
			codes[j] = uint16(code(int(a), int(b)))
			if shared++; a != b {
				differ++
			}
		}
	}
	return float64(differ) / float64(max(shared, 1))
}

func (t *Timer[S]) row(pair int) []uint16 { return t.codes[pair*t.columns:][:t.columns] }

// Result returns the time of each pair, the rate of each class and the class of
// each column. Estimated times are in the unit that makes the mean rate 1.
func (t *Timer[S]) Result() (times, rates []float64, classes []uint8) {
	mean := 1.0
	if !t.fixed {
		mean = t.meanRate()
	}
	for _, i := range t.times {
		times = append(times, t.grid[i]*mean)
	}
	for _, rate := range t.table.Rates {
		rates = append(rates, rate/mean)
	}
	return times, rates, slices.Clone(t.classes)
}

func (t *Timer[S]) meanRate() float64 {
	sum := 0.0
	for _, k := range t.classes {
		sum += t.table.Rates[k]
	}
	return sum / float64(t.columns)
}

// Maximize is the published method. From a ranking of the columns by their
// diversity, it alternates between the best times and the best rates under a
// Gamma(3) prior until no time changes.
func (t *Timer[S]) Maximize(ctx context.Context, diversity []float64) {
	const maxSweeps, shape = 50, 3
	order := make([]int, t.columns)
	for j := range order {
		order[j] = j
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(diversity[a], diversity[b]) })
	rates, done := t.table.Rates, 0
	for k := range rates {
		upTo := len(order)
		if k+1 < len(rates) {
			upTo = int(math.Round(float64(upTo) * mathext.GammaIncReg(shape, shape*math.Sqrt(rates[k]*rates[k+1]))))
		}
		for ; done < upTo; done++ {
			t.classes[order[done]] = uint8(k)
		}
	}

	// The scores are half of the published sum, so the prior is halved too.
	logPrior := make([]float32, len(rates))
	for k, r := range rates {
		logPrior[k] = float32((shape-1)*math.Log(r)-shape*r) / 2
	}
	t.fitTimes()
	for sweep := 0; sweep < maxSweeps && ctx.Err() == nil; sweep++ {
		t.scoreColumns()
		for j := range t.classes {
			scores, best := t.scores[j*len(rates):][:len(rates)], 0
			for k, score := range scores {
				if score+logPrior[k] > scores[best]+logPrior[best] {
					best = k
				}
			}
			t.classes[j] = uint8(best)
		}
		if !t.fitTimes() {
			return
		}
	}
}

// Draw is stochastic EM for equally likely rate classes. It fits the times and
// the choice of table, and draws each column's class from its posterior.
func (t *Timer[S]) Draw(ctx context.Context, rng *rand.Rand) {
	const sweeps = 3
	// A lone pair says little of how its rates vary, so start from the least. To
	// stay there for want of evidence would be worse: real sites do vary, and the
	// times would come out up to a third too short.
	if t.fitTimes(); len(t.table.Rates) == 1 {
		return
	}
	choice := len(t.tables) / 2
	for sweep := 1; ctx.Err() == nil; sweep++ {
		best := math.Inf(-1)
		choice, _ = climb(choice, len(t.tables), func(i int) float64 {
			t.table = t.tables[i]
			score := t.weighClasses()
			if score > best {
				best, t.posteriors, t.trial = score, t.trial, t.posteriors
			}
			return score
		})
		t.table = t.tables[choice]
		if t.drawClasses(rng, t.posteriors); t.fixed || sweep == sweeps {
			return
		}
		t.fitTimes()
		t.restoreUnit()
	}
}

// restoreUnit moves the drawn rates' departure from a mean of 1 into the times.
// Left to the prior, that trade would take many sweeps to settle.
func (t *Timer[S]) restoreUnit() {
	if mean := t.meanRate(); !t.fixed {
		for i, time := range t.times {
			t.times[i], _ = Nearest(t.grid, t.grid[time]*mean)
		}
	}
}

// weighClasses leaves in t.trial how likely each class is for each column, and
// returns the log-likelihood of the family, up to a constant.
func (t *Timer[S]) weighClasses() float64 {
	const negligible = -16
	t.scoreColumns()
	t.trial = reuse.Sized(t.trial, len(t.scores))
	n, total, product := len(t.table.Rates), 0.0, 1.0
	for j := range t.columns {
		scores, weights := t.scores[j*n:][:n], t.trial[j*n:][:n]
		best, sum := scores[0], float32(0)
		for _, score := range scores {
			if score > best {
				best = score
			}
		}
		for k, score := range scores {
			if weights[k] = 0; score-best > negligible {
				weights[k] = float32(math.Exp(float64(score - best)))
				sum += weights[k]
			}
		}
		total += float64(best)
		if product *= float64(sum); product > 1e200 {
			total, product = total+math.Log(product), 1
		}
	}
	return total + math.Log(product)
}

func (t *Timer[S]) drawClasses(rng *rand.Rand, weights []float32) {
	n := len(t.table.Rates)
	for j := range t.classes {
		t.classes[j] = uint8(draw(rng, weights[j*n:][:n]))
	}
}

// draw returns an index with a chance proportional to its weight.
func draw[F float32 | float64](rng *rand.Rand, weights []F) int {
	var total F
	for _, w := range weights {
		total += w
	}
	left, last := F(rng.Float64())*total, 0
	for i, w := range weights {
		if w > 0 {
			if left, last = left-w, i; left < 0 {
				break
			}
		}
	}
	return last
}

// climb returns the local maximum of score on [0, n) that lies uphill of start.
func climb(start, n int, score func(int) float64) (at int, moved bool) {
	at, best := start, score(start)
	for _, step := range [2]int{1, -1} {
		for next := at + step; next >= 0 && next < n; next += step {
			s := score(next)
			if s <= best {
				break
			}
			at, best = next, s
		}
		if at != start {
			break
		}
	}
	return at, at != start
}

// fitTimes moves each pair to its best time, and reports whether any moved.
func (t *Timer[S]) fitTimes() (changed bool) {
	if t.fixed {
		return false
	}
	rates := int32(len(t.table.Rates))
	for i, time := range t.times {
		for j, c := range t.row(i) {
			t.cells[j] = int32(c)*rates + int32(t.classes[j])
		}
		best, moved := climb(time, len(t.grid), t.scoreTime)
		t.times[i], changed = best, changed || moved
	}
	return changed
}

func (t *Timer[S]) scoreTime(time int) float64 {
	scores, cells := t.table.logProbs()[time], t.cells
	sum := 0.0
	for ; len(cells) >= 4; cells = cells[4:] {
		sum += float64(scores[cells[0]] + scores[cells[1]] + (scores[cells[2]] + scores[cells[3]]))
	}
	for _, c := range cells {
		sum += float64(scores[c])
	}
	return sum
}

// scoreColumns sums each column's log-likelihood in each class over the pairs,
// four of them at a time.
func (t *Timer[S]) scoreColumns() {
	clear(t.scores)
	n, i := len(t.table.Rates), 0
	for ; i+4 <= len(t.times); i += 4 {
		var tables [4][]float32
		var rows [4][]uint16
		for m := range tables {
			tables[m], rows[m] = t.table.logProbs()[t.times[i+m]], t.row(i+m)
		}
		for j := range t.columns {
			a, b := tables[0][int(rows[0][j])*n:][:n], tables[1][int(rows[1][j])*n:][:n]
			c, d := tables[2][int(rows[2][j])*n:][:n], tables[3][int(rows[3][j])*n:][:n]
			sums := t.scores[j*n:][:n]
			for k := range sums {
				sums[k] += a[k] + b[k] + (c[k] + d[k])
			}
		}
	}
	for ; i < len(t.times); i++ {
		table := t.table.logProbs()[t.times[i]]
		for j, c := range t.row(i) {
			sums := t.scores[j*n:][:n]
			for k, score := range table[int(c)*n:][:n] {
				sums[k] += score
			}
		}
	}
}
