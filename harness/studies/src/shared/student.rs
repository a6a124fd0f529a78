//! Student's interval for a mean.

use std::f64::consts::FRAC_PI_2;

/// The mean, and how far from it the true mean may lie, but for this chance. It needs two values.
pub(crate) fn mean_and_margin(values: &[f64], chance: f64) -> Option<(f64, f64)> {
    let freedom = values.len().checked_sub(1).filter(|&it| it > 0)?;
    let (count, sum) = (values.len() as f64, values.iter().sum::<f64>());
    let squares: f64 = values.iter().map(|value| (value - sum / count).powi(2)).sum();
    Some((sum / count, critical_t(freedom, chance) * (squares / freedom as f64 / count).sqrt()))
}

/// With t = √freedom × tan(angle), the angle's density goes as cos(angle)^(freedom - 1).
fn critical_t(freedom: usize, chance: f64) -> f64 {
    const STEPS: usize = 1 << 15;
    let angle = |step: usize| (step as f64 + 0.5) / STEPS as f64 * FRAC_PI_2;
    let density = |step| angle(step).cos().powi(freedom as i32 - 1);
    let mut tail = chance * (0..STEPS).map(density).sum::<f64>();
    let edge = (0..STEPS).rev().find(|&step| {
        tail -= density(step);
        tail < 0.0
    });
    (freedom as f64).sqrt() * angle(edge.unwrap_or(0)).tan()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        for (freedom, chance, t) in
            [(1, 0.05, 12.706), (2, 0.005, 14.089), (9, 0.01, 3.250), (120, 0.05, 1.980)]
        {
            assert!((critical_t(freedom, chance) / t - 1.0).abs() < 0.001, "{freedom}");
        }
        let (mean, margin) = mean_and_margin(&[1.0, 2.0, 3.0], 0.05).unwrap();
        assert!(mean == 2.0 && (margin - 2.484).abs() < 0.01);
        assert_eq!(mean_and_margin(&[1.0], 0.05), None);
    }
}
