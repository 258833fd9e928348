import { createApp } from './app.ts'
import { ROUTES } from './routes/index.ts'

export { ClusterObject } from '../objects/cluster/object.ts'
export { LogObject } from '../objects/logs/object.ts'
export { DirectoryObject } from '../objects/tenant/directory.ts'
export { TenantObject } from '../objects/tenant/object.ts'

export default createApp(ROUTES)
