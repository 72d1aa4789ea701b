package cli

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

// ticks marks an axis at multiples of 1, 2 or 5 times a power of ten. Unlike
// gonum's default it labels a narrow range far from zero, such as the end of a
// log-likelihood trace, with enough digits, and it can keep to whole numbers.
type ticks struct{ whole bool }

func (t ticks) Ticks(low, high float64) []plot.Tick {
	size := max(math.Abs(low), math.Abs(high))
	rough := max((high-low)/7, size*1e-14)
	if t.whole {
		rough = max(rough, 1)
	}
	power := math.Floor(math.Log10(rough))
	step := math.Pow(10, power)
	switch ratio := rough / step; {
	case ratio > 5:
		step, power = 10*step, power+1
	case ratio > 2:
		step *= 5
	case ratio > 1:
		step *= 2
	}
	format, digits := byte('f'), int(max(0, -power))
	if size >= 1e8 || size < 1e-4 {
		format, digits = 'g', int(math.Floor(math.Log10(size))-power)+1
	}
	var marks []plot.Tick
	for i := math.Ceil(low / step); i*step <= high; i++ {
		x := float64(int64(i)) * step // an integer has no -0
		marks = append(marks, plot.Tick{Value: x, Label: strconv.FormatFloat(x, format, digits, 64)})
	}
	return marks
}
