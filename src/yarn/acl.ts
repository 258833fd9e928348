import type { People } from '../protocol/config.ts'
import { type Draft, isLeaf, offspring } from './draft.ts'
import { badValue, type Notes, type Setting } from './notes.ts'
import { splitList } from './values.ts'

interface Access {
  isOpen: boolean
  users: string[]
  groups: string[]
}

/** `users groups`: the first space divides them, so the text must not be trimmed. */
function readAcl(setting: Setting, notes: Notes): Access {
  // Read as part of a name, a no-break space would turn groups into users.
  if (/[\u00a0\ufffd]/.test(setting.value)) {
    throw badValue(setting, 'plain spaces, not no-break ones, in a file saved as UTF-8')
  }
  const space = setting.value.indexOf(' ')
  const userText = space < 0 ? setting.value : setting.value.slice(0, space)
  const groupText = space < 0 ? '' : setting.value.slice(space + 1)
  if (userText.trim() === '*' || groupText.trim() === '*') {
    return { isOpen: true, users: [], groups: [] }
  }
  const [users, groups] = [splitList(userText), splitList(groupText)]
  if (groups.length > 0 && /[,\n]$/.test(userText)) {
    notes.add(setting, 'changed', 'as in YARN, names after the first space are groups, not users')
  }
  // In Heddle it would let everybody in.
  if (users.includes('*') || groups.includes('*')) {
    notes.add(setting, 'ignored', 'a "*" among other names matches nobody, and is left out')
  }
  const isName = (name: string): boolean => name !== '*'
  return { isOpen: false, users: users.filter(isName), groups: groups.filter(isName) }
}

function namesAnyone({ users, groups }: Access): boolean {
  return users.length + groups.length > 0
}

function join(one: Access, other: Access): Omit<Access, 'isOpen'> {
  return {
    users: [...new Set([...one.users, ...other.users])],
    groups: [...new Set([...one.groups, ...other.groups])],
  }
}

function toPeople({ isOpen, users, groups }: Access): People {
  if (isOpen) return { users: ['*'] }
  return { ...(users.length > 0 && { users }), ...(groups.length > 0 && { groups }) }
}

const UNENFORCED =
  'the list is enforced, though YARN let everyone in because a queue above does ' +
  '(root does by default); delete it to keep the queue open'

/**
 * YARN admits whoever is on any list of the path, administrators too, and Heddle only those on all
 * of them, so each leaf gets the union. A list is kept even where YARN never enforced it.
 */
export function carryAcls(root: Draft, notes: Notes): void {
  const visit = (queue: Draft, above: Access, isAdministeredByAll: boolean): void => {
    const submit = queue.submitAcl && readAcl(queue.submitAcl, notes)
    const administer = queue.administerAcl && readAcl(queue.administerAcl, notes)
    const isRoot = queue === root
    if (administer && (administer.isOpen || namesAnyone(administer))) {
      queue.administer = toPeople(administer)
    }
    const allAdminister = administer?.isOpen || (isAdministeredByAll && !(isRoot && administer))
    let access = above
    if (queue.submitAcl && submit && (isRoot || submit.isOpen || namesAnyone(submit))) {
      access = { ...join(above, submit), isOpen: submit.isOpen }
      if (!submit.isOpen && above.isOpen && !isRoot)
        notes.add(queue.submitAcl, 'changed', UNENFORCED)
      else if (!submit.isOpen && allAdminister) {
        const reason = 'the list is enforced, though YARN let everyone in as an administrator'
        notes.add(queue.submitAcl, 'changed', reason)
      }
    } else if (queue.submitAcl) {
      notes.add(queue.submitAcl, 'unneeded', 'it adds nobody to those whom the queues above admit')
    }
    if (administer) access = { ...access, ...join(access, administer) }
    if (isLeaf(queue) && !access.isOpen) queue.leaf.submit = toPeople(access)
    for (const child of offspring(queue)) visit(child, access, allAdminister)
  }
  visit(root, { isOpen: true, users: [], groups: [] }, true)
}
