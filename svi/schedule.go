package svi

import (
	"fmt"
	"math"
)

// A Schedule gives step k, counted from 0, the size
//
//	ρ = Scale·(k + Delay)^(−Forget).
//
// Under [SVI] that is the weight of the newest batch in the running average,
// and under [Adam] the learning rate. The steps settle if Forget is in (0.5, 1].
type Schedule struct{ Scale, Delay, Forget float64 }

// RobbinsMonro returns the schedule (k + delay)^(−forget), with delay at least
// 1. Holmes and Large use 10 and 0.7.
func RobbinsMonro(delay, forget float64) Schedule {
	return Schedule{Scale: 1, Delay: delay, Forget: forget}
}

// Constant returns steps of one size in (0, 1]. They follow data that change,
// and never settle unless they are averaged.
func Constant(size float64) Schedule { return Schedule{Scale: size, Delay: 1} }

// Harmonic returns the steps 1, 1/2, 1/3, …, which weigh all batches alike.
func Harmonic() Schedule { return RobbinsMonro(1, 1) }

// At returns the size of step k.
func (s Schedule) At(k int) float64 { return s.Scale * math.Pow(float64(k)+s.Delay, -s.Forget) }

func (s Schedule) validate() error {
	if first := s.At(0); !(first > 0 && first <= 1 && s.Delay > 0 && s.Forget >= 0 && s.Forget <= 1) {
		return fmt.Errorf("svi: the schedule %+v needs Delay above 0, Forget in [0, 1] and a first step in (0, 1]", s)
	}
	return nil
}
