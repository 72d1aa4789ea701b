package geneflow

import "math"

// dual is a value with its gradient by the parameters of the integrated model.
type dual struct {
	value float64
	grad  [numParams]float64
}

func variable(x []float64, i int) dual {
	d := dual{value: x[i]}
	d.grad[i] = 1
	return d
}

func constant(value float64) dual { return dual{value: value} }

// combine returns a value that has the derivatives da by a and db by b.
func combine(value float64, a dual, da float64, b dual, db float64) dual {
	d := dual{value: value}
	for i := range d.grad {
		d.grad[i] = da*a.grad[i] + db*b.grad[i]
	}
	return d
}

func (a dual) plus(b dual) dual      { return combine(a.value+b.value, a, 1, b, 1) }
func (a dual) minus(b dual) dual     { return combine(a.value-b.value, a, 1, b, -1) }
func (a dual) times(b dual) dual     { return combine(a.value*b.value, a, b.value, b, a.value) }
func (a dual) scaled(c float64) dual { return a.times(constant(c)) }

// survival returns exp(−a/mean), the chance that an exponential wait outlasts a.
func (a dual) survival(mean dual) dual {
	p := math.Exp(-a.value / mean.value)
	return combine(p, a, -p/mean.value, mean, p*a.value/mean.value/mean.value)
}

// addTo adds c times the gradient of a to grad.
func (a dual) addTo(grad []float64, c float64) {
	for i, g := range a.grad {
		grad[i] += c * g
	}
}
