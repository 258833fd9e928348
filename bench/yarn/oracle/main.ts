import { compareWithYarn } from './compare.ts'

const paths = process.argv.slice(2)
if (paths.length === 0) {
  console.error('Name the YARN queue files to compare: npm run oracle:yarn -- FILE…')
  process.exit(2)
}
for (const result of compareWithYarn(paths.map((path) => ({ path })))) {
  const { queues, demands, submissions } = result.compared
  const lines = [
    ...(result.yarnRefusal ? [`YARN refuses it: ${result.yarnRefusal.split('\n')[0]}`] : []),
    ...(result.heddleRefusal ? [`Heddle refuses it: ${result.heddleRefusal}`] : []),
    ...(submissions > 0
      ? [`compared ${queues} queues, ${demands} demands and ${submissions} submissions`]
      : []),
    ...result.bounds,
    ...result.allocations,
    ...result.misplaced,
    ...result.narrowed,
  ]
  console.log([result.path, ...lines].join('\n  '))
}
